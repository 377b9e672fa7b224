//! Finds the schema of a field in the schema of the answer.

use serde_json::Value;

/// A schema may refer to itself, so references are followed only this far.
const MAX_SUBSCHEMAS: usize = 64;

/// The schema of the field at `path`, if there is just one.
pub fn at<'a>(root: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(root, |schema, step| {
        let mut found = subschemas(root, schema, None).into_iter().filter_map(|subschema| {
            let item = || {
                let index = step.parse::<usize>().ok()?;
                subschema["prefixItems"].get(index).or(subschema.get("items"))
            };
            subschema["properties"].get(step).or_else(item)
        });
        found.next().filter(|first| first.is_object() && found.all(|other| other == *first))
    })
}

/// Whether the schema lists properties, and a dotted name such as `lines.price` is not among them.
pub fn lacks(root: &Value, name: &str) -> bool {
    let mut schemas = vec![root];
    for key in name.split('.') {
        let subschemas = schemas.iter().flat_map(|schema| subschemas(root, schema, Some("items")));
        let listed: Vec<_> =
            subschemas.filter_map(|subschema| subschema.get("properties")).collect();
        schemas = listed.iter().filter_map(|properties| properties.get(key)).collect();
        if schemas.is_empty() {
            return !listed.is_empty();
        }
    }
    false
}

/// The schema, those that it refers to or combines, and any under its keyword `also`.
fn subschemas<'a>(root: &'a Value, schema: &'a Value, also: Option<&str>) -> Vec<&'a Value> {
    let mut subschemas = vec![schema];
    for at in 0..MAX_SUBSCHEMAS {
        let Some(&subschema) = subschemas.get(at) else { break };
        subschemas
            .extend(subschema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?)));
        let combined = ["anyOf", "oneOf", "allOf"].map(|keyword| subschema[keyword].as_array());
        subschemas.extend(combined.into_iter().flatten().flatten());
        subschemas.extend(also.and_then(|keyword| subschema.get(keyword)));
    }
    subschemas
}
