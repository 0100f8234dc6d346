import { bind, once } from './native.js';
import { kernel32 } from './native-windows.js';

const libc = once(() => bind(null, { getTime: 'int clock_gettime(int, void *)' }));

/** CLOCK_MONOTONIC on macOS, CLOCK_BOOTTIME on Linux. */
const CLOCK = process.platform === 'darwin' ? 6 : 7;

/** Milliseconds since boot: the same in every process, never set back, and, unlike timers, counting suspend. */
export function bootClockMs(): number {
  if (process.platform === 'win32') return kernel32().tickCount();
  const time = Buffer.alloc(16);
  libc().getTime(CLOCK, time);
  return Number(time.readBigInt64LE(0)) * 1000 + Number(time.readBigInt64LE(8)) / 1e6;
}
