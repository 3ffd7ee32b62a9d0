// Reads {patterns, texts} from stdin. Prints a line for each pattern: which texts it matches, or null if it is refused.

const { patterns, texts } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));

function matches(pattern) {
  try {
    const expression = new RegExp(pattern);
    return texts.map((text) => expression.test(text));
  } catch {
    return null;
  }
}

console.log(patterns.map((pattern) => JSON.stringify(matches(pattern))).join("\n"));
