import { pause } from './blobs.js';
import { isTransient, UnreachableError, type RequestOptions, type Transport } from './transport.js';

/** Three of the server's keep-alives. */
const SILENCE_MS = 45_000;

export interface ReceivedEvent {
  event: string;
  data: unknown;
}

export interface FollowOptions extends Pick<RequestOptions, 'query' | 'signal'> {
  /** Called once for each outage. */
  onDisconnect?: (error: unknown) => void;
}

/**
 * Gives a route's server-sent events up to the one named `end`. Once it has connected, it reconnects for as long as it
 * takes, and goes on after the last event given.
 */
export async function* followEvents(
  transport: Transport,
  path: string,
  options: FollowOptions = {},
): AsyncIterable<ReceivedEvent> {
  const { query, signal, onDisconnect } = options;
  let lastId: string | undefined;
  let hasConnected = false;
  for (let failures = 0; ; failures++) {
    try {
      const headers = { accept: 'text/event-stream', ...(lastId && { 'last-event-id': lastId }) };
      const response = await transport.request('GET', path, { query, headers, signal });
      hasConnected = true;
      for await (const { event, id, data } of parseEvents(chunksOf(response, { signal, silenceMs: SILENCE_MS }))) {
        if (event === 'end') return;
        lastId = id ?? lastId;
        failures = 0;
        yield { event, data };
      }
    } catch (error) {
      if (!hasConnected || !isTransient(error)) throw error;
      if (failures === 0) onDisconnect?.(error);
    }
    await pause(Math.min(100 * 2 ** failures, 2000), signal);
  }
}

/** A response's body. A cut, or a silence of `silenceMs`, is an `UnreachableError`. */
export async function* chunksOf(
  response: Response,
  { signal, silenceMs = 120_000 }: { signal?: AbortSignal; silenceMs?: number } = {},
): AsyncIterable<Uint8Array> {
  const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
  if (!reader) return;
  const cancel = (): void => void reader.cancel().catch(() => {});
  try {
    for (;;) {
      let isSilent = false;
      const timer = setTimeout(() => {
        isSilent = true;
        cancel();
      }, silenceMs);
      const { done, value } = await reader.read().finally(() => clearTimeout(timer));
      if (isSilent) throw new Error(`Nothing arrived for ${silenceMs} ms.`);
      if (done) return;
      yield value;
    }
  } catch (cause) {
    signal?.throwIfAborted();
    throw new UnreachableError(`The connection to ${new URL(response.url).origin} was lost.`, { cause });
  } finally {
    cancel();
  }
}

/** Reads events as this server writes them: LF line ends, and one line of JSON data. */
async function* parseEvents(chunks: AsyncIterable<Uint8Array>): AsyncIterable<ReceivedEvent & { id?: string }> {
  const decoder = new TextDecoder();
  let rest = '';
  for await (const chunk of chunks) {
    const blocks = (rest + decoder.decode(chunk, { stream: true })).split('\n\n');
    rest = blocks.pop() ?? '';
    for (const block of blocks) {
      const lines = block.split('\n');
      const field = (name: string): string | undefined =>
        lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
      const data = field('data');
      if (data !== undefined) yield { event: field('event') ?? 'message', id: field('id'), data: JSON.parse(data) };
    }
  }
}
