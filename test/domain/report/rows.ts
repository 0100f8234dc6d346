/** One row for each item, numbered as points in order. */
export function rowsOf(items) {
  return items.map((item, point) => ({
    point,
    index: 0,
    params: {},
    success: null,
    error: null,
    message: null,
    metrics: {},
    episode: null,
    host: null,
    deviceModel: null,
    profile: null,
    durationMs: null,
    ...item,
  }));
}

/** A sweep over seeds, a character each: `1` succeeded, `0` failed, `E` is an error and `?` has no success value. */
export function sweepOf(verdicts, { params = {}, ...rest } = {}) {
  return rowsOf(
    verdicts.split('').map((verdict, seed) => ({
      params: { seed: String(seed), ...params },
      success: { 1: true, 0: false }[verdict] ?? null,
      error: verdict === 'E' ? 'host_lost' : null,
      ...rest,
    })),
  );
}
