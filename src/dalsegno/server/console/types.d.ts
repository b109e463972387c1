// The JSON that the API serves.

type Data = Record<string, any>;

interface Program {
  name: string;
  kind: string;
  description: string;
  input_schema: Data;
}

interface Summary {
  id: string;
  program: string;
  session: string | null;
  status: string;
  priority: number;
  metadata: Data;
  created: string;
  updated: string;
}

interface Question {
  id: string;
  kind: "input" | "approval" | "in_doubt";
  prompt: string;
  schema: Data;
  step: string;
  tool?: string | null;
  arguments?: Data | null;
}

interface RunEvent {
  seq: number;
  type: string;
  step: string | null;
  data: Data;
  time: string;
}

// Newer than TypeScript's own declarations.
interface JSON {
  rawJSON(text: string): unknown;
}
