import { createHash } from 'node:crypto';

/** A repeatable stream of choices. Streams of different names do not disturb each other. */
export class Random {
  #drawn = 0;

  constructor(private readonly name: string) {}

  fraction(): number {
    return createHash('sha256').update(`${this.name}/${this.#drawn++}`).digest().readUInt32BE() / 2 ** 32;
  }

  /** Both ends included. */
  between(low: number, high: number): number {
    return low + Math.floor(this.fraction() * (high - low + 1));
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)];
  }

  /** Deals from shuffled decks with that many cards of each kind, so that a long run misses no kind. */
  deal<Kind extends string>(cards: Record<Kind, number>, count: number): Kind[] {
    const dealt: Kind[] = [];
    while (dealt.length < count) {
      const deck = (Object.keys(cards) as Kind[]).flatMap((kind) => Array<Kind>(cards[kind]).fill(kind));
      while (deck.length > 0) dealt.push(...deck.splice(this.between(0, deck.length - 1), 1));
    }
    return dealt.slice(0, count);
  }
}
