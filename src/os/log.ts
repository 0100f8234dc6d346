import { pino, type Logger } from 'pino';

export type { Logger };

/** JSON lines on stderr, written synchronously so that a crash loses none. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    pino.destination({ dest: 2, sync: true }).on('error', () => {
      // A full disk or a closed terminal must not end the process that is cleaning up.
    }),
  );
}
