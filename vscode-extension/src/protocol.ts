/** What the language server adds to LSP. docs/language-server.md describes each message. */

import {
  type Location,
  NotificationType,
  type Range,
  RequestType,
  type TextDocumentIdentifier,
  type TextEdit,
  type WorkspaceEdit,
} from "vscode-languageclient/node";

export interface Status {
  readonly uri: string;
  readonly isa: string;
  /** "detected", or words that follow "from". */
  readonly reason: string;
  readonly bundles: number;
  readonly revisions: readonly string[];
  /** For an included file, the URI of the program whose revision it has. */
  readonly program?: string;
}

export interface Mapping {
  readonly expanded: Range;
  readonly source: Location;
  /** Innermost first. */
  readonly callers: readonly Location[];
}

export interface Expansion {
  readonly text: string;
  readonly mappings: readonly Mapping[];
}

export interface Case {
  readonly name: string;
  readonly program: string;
  readonly location: Location | null;
}

export interface Port {
  readonly edit: WorkspaceEdit;
  /** An error is something that the author has to decide. */
  readonly notes: readonly { location: Location; message: string; severity: string }[];
}

interface InDocument {
  readonly textDocument: TextDocumentIdentifier;
}

export const STATUS = new NotificationType<Status>("ipu/status");
export const CASES = new RequestType<{ uri: string }, Case[], void>("ipu/cases");
export const EXPANSION = new RequestType<InDocument, Expansion, void>("ipu/expansion");
export const OPTIMIZED = new RequestType<InDocument, Expansion, void>("ipu/optimized");
export const REVISION_EDIT = new RequestType<InDocument & { isa: string }, TextEdit[], void>(
  "ipu/revisionEdit",
);
export const PORT_EDIT = new RequestType<InDocument & { isa: string }, Port | null, void>(
  "ipu/portEdit",
);
export const FREE_REGISTERS = new RequestType<InDocument, { lr: string[]; cr: string[] }, void>(
  "ipu/freeRegisters",
);
