// The shapes of what the API sends and takes, as far as the app uses them. `openapi.json` has them whole.

type SideName = "source" | "target";
type Both<T> = Record<SideName, T>;
type Child = Node | string | null | undefined | false | Child[];
type Role = "read" | "run" | "accept";

interface Side { connection?: string; table?: string; query?: string; schema?: string; file?: string; folder?: string }
interface Spec extends Both<Side> { [setting: string]: unknown }
interface Offers { connections: { name: string; engine: string | null }[]; files: string[]; defaults: string[] }
interface Schedule { every: string; from?: string | null }

interface Outline {
  columns: Both<{ name: string; type: string }[]>;
  key: Both<string>[];
  key_origin: string;
  pairs: Both<string>[];
  compared: Both<string>[];
  unpaired: Both<string[]>;
  locked: Both<string[]>;
  excluded: string[];
  proposed_exclusions: string[];
  warnings: string[];
}

interface ColumnChoice { name: string; partner: string; isKey: boolean; isTicked: boolean }
interface Choices { outline: Outline; columns: ColumnChoice[]; untickedTargets: string[]; defaults: string[] }

interface Draft {
  spec: Spec;
  /** The key and the mapping on screen. They override the spec's own. */
  choices: Choices | null;
  name: string;
  schedule: Schedule | null;
  saved?: { id: string; revision: number };
}

interface Job {
  id: string;
  status: string;
  by: string;
  submitted: string;
  finished: string | null;
  verdict: string | null;
  summary: string | null;
  error: string | null;
  spec: Spec;
  comparison: string | null;
  changes: Record<"new" | "persisting" | "gone" | "accepted", number> | null;
  webhook_error: string | null;
  rows_removed: boolean;
  progress?: { phase: string; rows_read: number } | null;
  report?: unknown;
}

interface Cause {
  id: string;
  table: string | null;
  label: string;
  urgency: number;
  summary: string;
  rows: number | null;
  estimated: boolean;
  loses_data: boolean;
  needs_delete: boolean;
  rules: string | null;
  change?: string;
  rows_before?: number | null;
}

interface Findings { causes: Cause[]; earlier: Cause[]; qualifier: string | null; remarks: string[] }

interface Acceptance {
  id: string;
  cause: Cause;
  reason: string;
  by: string;
  at: string;
  expires: string | null;
  withdrawn: { by: string; at: string; with_sides: boolean } | null;
  in_force: boolean;
}

interface Comparison {
  id: string;
  name: string;
  by: string;
  saved: string;
  revision: number;
  spec: Spec;
  schedule: Schedule | null;
  next_run: string | null;
  acceptances: Acceptance[];
  latest: Job | null;
}

interface Row {
  status: string;
  key: Record<string, string | null>;
  cells: { column: string; source: string | null; target: string | null; cluster?: string }[];
}

interface SettingSchema { type?: string | string[]; description?: string; properties?: Record<string, SettingSchema> }
