import { closeSync, readSync } from 'node:fs';
import { Socket } from 'node:net';
import { getSystemErrorName } from 'node:util';
import { bind, once } from '../../os/native.js';
import { until } from './terminate.js';

// Node's own 'pipe' is a socket, on which `echo > /dev/stderr` fails. Its libuv can make a real one on every system.
const libuv = once(() => bind(null, { pipe: 'int uv_pipe(void *, int, int)' }));
const UV_NONBLOCK_PIPE = 0x40;
const MAX_PIPE_BYTES = 1 << 20;
const WINDOWS_DRAIN_MS = 250;

/** Shared by all pipes, so that a flood of output makes no garbage. */
const chunk = Buffer.allocUnsafe(65_536);

/** Carries a process's output. `onData` must be done with each chunk when it returns. */
export class OutputPipe {
  readonly writeFd: number;
  private readonly readFd: number;
  private readonly socket: Socket;

  constructor(private readonly onData: (chunk: Buffer) => void) {
    const fds = new Int32Array(2);
    const status = libuv().pipe(fds, UV_NONBLOCK_PIPE, 0);
    if (status !== 0) throw new Error(`Cannot make a pipe: ${getSystemErrorName(status)}.`);
    [this.readFd = -1, this.writeFd = -1] = fds;
    const onread = { buffer: chunk, callback: (size: number) => (onData(chunk.subarray(0, size)), true) };
    const options = { fd: this.readFd, readable: true, writable: false, onread };
    this.socket = new Socket(options);
    this.socket.on('error', () => this.close());
    this.socket.resume();
  }

  /** Call once the process has its own copy. */
  closeWriteEnd(): void {
    closeSync(this.writeFd);
  }

  /** Delivers what has been written so far, without waiting for a survivor that still holds the pipe. */
  async drain(): Promise<void> {
    if (process.platform === 'win32') {
      // In two halves, since a stall can use up one of them before a byte is read.
      for (const limitMs of [WINDOWS_DRAIN_MS / 2, WINDOWS_DRAIN_MS / 2])
        await until(() => this.socket.destroyed, limitMs);
      return;
    }
    for (let total = 0; total < MAX_PIPE_BYTES && !this.socket.destroyed;) {
      const size = this.readWaiting();
      if (size === 0) return;
      this.onData(chunk.subarray(0, size));
      total += size;
    }
  }

  close(): void {
    this.socket.destroy();
  }

  private readWaiting(): number {
    try {
      return readSync(this.readFd, chunk);
    } catch {
      return 0;
    }
  }
}
