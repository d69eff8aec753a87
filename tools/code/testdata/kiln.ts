export const LIMIT: number = 1300;

/** One kiln. */
@sealed
export class Kiln {
  private heat: number = 0;

  @logged
  fire(degrees: number): string {
    return `now
at ${degrees}`;
  }
}

export interface Shelf {
  load(pots: number): void;
}

export function cone(degrees: number): number;
export function cone(degrees: number | string): number {
  return Number(degrees) / 10;
}

export const glazes = {
  mix(parts: number): number {
    return parts;
  },
  dip: (): void => {}
};

describe("kiln", (): void => {
  it("gets hot", (): void => {
    new Kiln().fire(LIMIT);
  });
});
