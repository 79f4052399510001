// A JSON Schema from the OpenAPI document, written out the way programmers read types.

/** `schema` as TypeScript would have it. `named` holds the schemas that a $ref can point to. */
export function typeOf(schema, named, indent = "", within = []) {
  const inner = (child) => typeOf(child, named, indent, within);
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return within.includes(name) ? name : typeOf(named[name], named, indent, [...within, name]);
  }
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.anyOf || schema.oneOf) return (schema.anyOf ?? schema.oneOf).map(inner).join(" | ");
  if (schema.type === "array") return `Array<${inner(schema.items ?? {})}>`;
  if (!schema.properties) return schema.type ?? "any";

  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const optional = schema.required?.includes(name) ? "" : "?";
    const comment = field.description ? `  // ${field.description.replace(/\s+/g, " ")}` : "";
    return `${indent}  ${name}${optional}: ${typeOf(field, named, `${indent}  `, within)}${comment}\n`;
  });
  return `{\n${fields.join("")}${indent}}`;
}
