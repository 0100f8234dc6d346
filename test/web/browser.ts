import { existsSync } from 'node:fs';
import { chromium } from 'playwright-core';

export const CHROMIUM = ['/usr/bin/chromium', '/usr/bin/chromium-browser'].find((path) => existsSync(path));

/** Only loopback resolves, so neither the page nor the browser can reach anything else. `*.test` is loopback too. */
export function launchBrowser() {
  return chromium.launch({
    executablePath: CHROMIUM,
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--no-proxy-server',
      '--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
}

/** A real WebM of a moving disc, with the index that seeking needs, recorded by the browser itself. */
export async function recordVideo(page, lengthMs: number): Promise<Buffer> {
  const bytes = await page.evaluate(async (lengthMs) => {
    const canvas = Object.assign(document.createElement('canvas'), { width: 480, height: 270 });
    const pen = canvas.getContext('2d');
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: 'video/webm;codecs=vp8' });
    const recorded = new Promise<Blob>((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
    let [frames, started] = [0, false];
    recorder.onstart = () => ([frames, started] = [0, true]);
    recorder.start();
    for (; frames * 50 < lengthMs || !started; frames++) {
      pen.fillStyle = '#26303f';
      pen.fillRect(0, 0, 480, 270);
      pen.fillStyle = '#80a9ff';
      pen.beginPath();
      pen.arc(40 + (400 * frames * 50) / lengthMs, 135 + 60 * Math.sin(frames / 6), 16, 0, 7);
      pen.fill();
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    recorder.stop();
    return [...new Uint8Array(await (await recorded).arrayBuffer())];
  }, lengthMs);
  return Buffer.from(bytes);
}
