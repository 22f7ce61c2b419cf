/** What the Lanes panel and the extension tell each other. */

export interface Vector {
  readonly name: string;
  readonly type: string;
  /** NaN and the infinities, which JSON lacks, are text. */
  readonly values: readonly (number | string)[];
  /** The lanes that differ from the stop before. */
  readonly changed: readonly number[];
}

/** The debug adapter's answer to `ipu/lanes`. */
export interface Lanes {
  readonly cycle: number;
  readonly tile?: number;
  readonly registers: readonly Vector[];
}

export type ToPanel =
  { readonly lanes: Lanes; readonly answer?: string } | { readonly note: string };

export type FromPanel = { readonly ready: true } | { readonly goToWrite: string };
