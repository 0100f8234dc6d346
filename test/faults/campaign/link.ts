import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';

/** `blackhole` holds back everything, `deaf` only the replies, and `reset` breaks every connection, old or new. */
export type Cut = 'blackhole' | 'deaf' | 'reset';

/** Loopback TCP proxies that are cut together, as one machine's cable is. */
export class Link {
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  #cut?: { how: Cut; mended: Promise<void> };

  /** Gives the port of a new proxy. While `target` gives no port, as for a server that is down, it refuses. */
  async forward(target: () => number | undefined): Promise<number> {
    const server = createServer({ noDelay: true }, (near) => {
      const port = target();
      this.#track(near);
      if (!port || this.#cut?.how === 'reset') return void near.resetAndDestroy();
      const far = this.#track(connect({ host: '127.0.0.1', port, noDelay: true }));
      void this.#pump(near, far, ['blackhole']);
      void this.#pump(far, near, ['blackhole', 'deaf']);
    });
    this.#servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return (server.address() as AddressInfo).port;
  }

  /** Gives the function that mends it. What was held back then arrives, late, as it does with TCP. */
  cut(how: Cut): () => void {
    let release: () => void;
    this.#cut = { how, mended: new Promise((resolve) => (release = resolve)) };
    if (how === 'reset') for (const socket of this.#sockets) socket.destroy();
    return () => {
      this.#cut = undefined;
      release();
    };
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    return socket.on('error', () => undefined).on('close', () => this.#sockets.delete(socket));
  }

  async #pump(from: Socket, to: Socket, heldBy: Cut[]): Promise<void> {
    const passage = () => (this.#cut && heldBy.includes(this.#cut.how) ? this.#cut.mended : undefined);
    try {
      for await (const chunk of from) {
        await passage();
        to.write(chunk);
      }
    } catch {
      // A broken connection is passed on like a closed one.
    }
    await passage();
    to.destroySoon();
  }
}
