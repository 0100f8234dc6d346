/** One thing wrong with a document or a request. */
export interface Issue {
  /** Such as `scene.command` or `setup[0]`. */
  field: string;
  message: string;
  line?: number;
  column?: number;
}

/** An error as the API sends it: `application/problem+json` (RFC 9457), with a stable `code`. */
export interface ProblemBody {
  title: string;
  status: number;
  code: string;
  detail: string;
  issues?: Issue[];
}

/** A request that is refused. The store and the routes throw it; the client throws it again on its side. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly issues?: Issue[],
  ) {
    super(message);
    this.name = 'Problem';
  }
}
