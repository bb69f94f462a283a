const { configs } = require("@eslint/js");
const { browser, node } = require("globals");

module.exports = [
  configs.recommended,
  {
    files: ["nodes/console/**"],
    languageOptions: { globals: { ...browser, Chart: "readonly", dagre: "readonly" } },
  },
  { files: [".ci/**", "tests/**"], languageOptions: { sourceType: "commonjs", globals: node } },
];
