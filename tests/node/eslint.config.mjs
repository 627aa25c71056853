import { createRequire } from "node:module";

// The packages are installed under .tools/, where a plain import from this folder would not find them.
const require = createRequire(new URL("../../.tools/node/", import.meta.url));

export default [
  require("@eslint/js").configs.recommended,
  { languageOptions: { globals: require("globals").nodeBuiltin } },
];
