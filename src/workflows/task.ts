import { CancellationScope } from '@temporalio/workflow';

/** Work in a scope of its own, whose end a `condition` can wait for beside other things. */
export class Task<T> {
  over = false;
  value?: T;
  error?: unknown;
  readonly #scope = new CancellationScope();

  constructor(work: () => Promise<T>) {
    this.#scope.run(work).then(
      (value) => Object.assign(this, { over: true, value }),
      (error: unknown) => Object.assign(this, { over: true, error }),
    );
  }

  cancel(): void {
    if (!this.over) this.#scope.cancel();
  }
}
