// Prints the TypeScript compiler's complaints about each file, taken alone: its name, a tab and the message.
const ts = require("typescript");

const options = { noResolve: true, strict: true, noUnusedLocals: true, experimentalDecorators: true,
  target: ts.ScriptTarget.ES2020, module: ts.ModuleKind.ES2020, lib: ["lib.es2020.d.ts"], types: [] };
const host = ts.createCompilerHost(options);
const read = host.getSourceFile;
const parsed = new Map();
host.getSourceFile = (name, ...rest) => parsed.get(name) ?? parsed.set(name, read(name, ...rest)).get(name);

for (const name of process.argv.slice(2)) {
  const program = ts.createProgram([name], options, host);
  const file = program.getSourceFile(name);
  for (const found of [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]) {
    console.log(`${name}\tTS${found.code} ${ts.flattenDiagnosticMessageText(found.messageText, " ")}`);
  }
  parsed.delete(name);
}
