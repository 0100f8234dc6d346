import { messageOf } from '../../domain/errors.js';
import type { Tool } from './tool.js';
import type { Reading, Vendor } from './vendor.js';

export interface Probe {
  /** `performance.now()` when it began. */
  at: number;
  readings: Reading[];
  error?: Error;
}

/** Runs one probe at a time, and shares it among those who may use it. No method rejects. */
export class Prober {
  latest: Probe = { at: -Infinity, readings: [] };
  #running: Promise<Probe> | undefined;

  constructor(
    readonly vendor: Vendor,
    private readonly tool: Tool,
  ) {}

  /** Joins the probe under way, or begins one. */
  current(): Promise<Probe> {
    return (this.#running ??= this.#probe().finally(() => (this.#running = undefined)));
  }

  /** A probe that begins after this call. */
  async fresh(): Promise<Probe> {
    await this.#running;
    return this.current();
  }

  /** What a probe says of a device seen at discovery. Whatever is unknown is a fault. */
  readingOf(known: Reading, probe = this.latest): Reading {
    const unknown = (fault: string): Reading => ({ ...known, usedBytes: undefined, processes: [], fault });
    if (probe.error) return unknown(`${this.vendor.tool} failed: ${probe.error.message}`);
    const reading = probe.readings.find(({ key }) => key === known.key);
    if (!reading) return unknown(`${this.vendor.tool} no longer lists it`);
    // Visibility variables would now lead to another device than the one that was locked.
    if (reading.device.index !== known.device.index) return unknown('the devices were renumbered; restart the worker');
    return reading;
  }

  async #probe(): Promise<Probe> {
    const at = performance.now();
    try {
      this.latest = { at, readings: await this.vendor.read((...args) => this.tool.run(args)) };
    } catch (cause) {
      this.latest = { at, readings: [], error: new Error(messageOf(cause), { cause }) };
    }
    return this.latest;
  }
}
