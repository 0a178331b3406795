import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["target", "fixtures/bundles"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": ["error", { destructuring: "all" }] } },
  {
    files: ["static/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector:
            "AssignmentExpression[left.property.name=/^on/] > ArrowFunctionExpression[body.type='LogicalExpression']",
          message: "A handler that returns false cancels its event: use addEventListener.",
        },
      ],
      "no-restricted-properties": [
        "error",
        ...markup.map((property) => ({ property, message: "Names stay text: use el()." })),
      ],
    },
  },
  { ignores: ["static/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
