import { readRange, withFile } from './files.js';

const CHUNK_BYTES = 1024 ** 2;
/** What the guardian's `OutputLog` writes where the head ends. */
const MARKER_START = '\n[showrunner: log cut after ';
const MARKER = /^\n\[showrunner: log cut after (\d+) bytes; its last (\d+) .*\n/;
const MAX_MARKER_BYTES = 200;

/** Whether a finished log passed the host's limit, so that its middle is gone. */
export async function hasLostItsMiddle(path: string): Promise<boolean> {
  const lost = await withFile(path, async (file, { size }) => {
    for (let start = 0; start < size; start += CHUNK_BYTES) {
      const bytes = await readRange(file, start, Math.min(CHUNK_BYTES + MAX_MARKER_BYTES, size - start));
      for (let at = bytes.indexOf(MARKER_START); at >= 0; at = bytes.indexOf(MARKER_START, at + 1)) {
        const [marker, headBytes, tailBytes] = MARKER.exec(bytes.toString('latin1', at, at + MAX_MARKER_BYTES)) ?? [];
        // Anywhere else, the scene has printed some other log's marker.
        if (marker && Number(headBytes) === start + at) return size - start - at - marker.length >= Number(tailBytes);
      }
    }
    return false;
  });
  return lost ?? false;
}
