// A share link, a repository's viewer, a sign-in form and a captive portal all answer 200 with a page in the file's place.
import { SourceError } from './source.js';

const PAGE_START = /^\s*(<!--[^]*?-->\s*)?<(!doctype html|html)[\s>]/i;
const SNIFF_BYTES = 1024;
const ADVICE =
  "Give the file's direct link, and any headers that it needs. If the page is meant, add headers: { Accept: text/html }";

export function wantsWebPage(url: URL, headers: Record<string, string>): boolean {
  return /\.x?html?$/i.test(url.pathname) || /html/i.test(headers.accept ?? '');
}

/** For a body that is labelled as HTML. The label alone proves nothing: some servers give it to everything. */
export async function* unlessWebPage(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  let head = Buffer.alloc(0);
  for await (const chunk of chunks) {
    if (head.length < SNIFF_BYTES) {
      head = Buffer.concat([head, chunk.subarray(0, SNIFF_BYTES)]);
      if (PAGE_START.test(head.toString())) {
        throw new SourceError(`the server sent a web page instead. ${ADVICE}`, { transient: false });
      }
    }
    yield chunk;
  }
}
