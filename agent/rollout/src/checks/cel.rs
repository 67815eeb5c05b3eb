//! A CEL expression on an object of the cluster.

use std::collections::HashMap;
use std::sync::Arc;

use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr};
use serde_json::Value;

use super::answer::Answer;

const MAX_BYTES: usize = 1024;
const MAX_NESTING: u16 = 32;
/// Our variable, and CEL's own types and namespaces, which are written like one.
const NAMES: [&str; 13] = [
    "object",
    "bool",
    "bytes",
    "double",
    "google",
    "int",
    "list",
    "map",
    "null_type",
    "optional",
    "string",
    "type",
    "uint",
];

pub(super) fn parse(expression: &str) -> Result<IdedExpr, String> {
    if expression.len() > MAX_BYTES {
        return Err(format!("cel is longer than the limit of {MAX_BYTES} bytes; split it into several checks"));
    }
    let tree = PrattParser::new().max_recursion_depth(MAX_NESTING).parse(expression).map_err(|errors| {
        let what = errors.errors.first().map_or("", |error| &error.msg);
        format!("cel does not parse ({what}); write it as in object.status.phase == \"Ready\"")
    })?;
    let references = tree.references();
    match references.variables().into_iter().filter(|name| !NAMES.contains(name)).min() {
        Some(name) => Err(format!("cel uses {name}, which is not defined; the only variable is `object`")),
        None => Ok(tree),
    }
}

/// No answer quotes the object, which the readers of a pool's status may not be allowed to see.
pub fn evaluate(expression: &str, object: &Value) -> Answer {
    let tree = match parse(expression) {
        Ok(tree) => tree,
        Err(why) => return Answer::Unknown(why),
    };
    let mut context = Context::with_env(Arc::new(Env::default().with_stdlib()));
    context.add_variable_from_value("object", to_cel(object));
    match context.resolve(&tree) {
        Ok(cel::Value::Bool(true)) => Answer::True,
        Ok(cel::Value::Bool(false)) => Answer::False(format!("{expression} is false")),
        Ok(_) => Answer::Unknown("its expression is neither true nor false; compare it with something".to_owned()),
        Err(ExecutionError::NoSuchKey(_)) => {
            Answer::Unknown("the object lacks a key that the expression reads; correct it, or use has()".to_owned())
        }
        Err(ExecutionError::UndeclaredReference(name)) => {
            Answer::Unknown(format!("its expression uses {name}, which is not defined; use CEL's standard functions"))
        }
        Err(_) => Answer::Unknown("its expression does not fit the types of the object's values".to_owned()),
    }
}

/// A whole number is an `int`, as in Kubernetes' own CEL. The crate's conversion would make it a `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => map.iter().map(|(key, it)| (key.clone(), to_cel(it))).collect::<HashMap<_, _>>().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_true_passes_and_no_answer_quotes_the_object() {
        let conditions = json!([{"type": "Ready", "status": "True"}]);
        let object = json!({"status": {"health": "hunter2", "up": 3, "conditions": conditions}});
        let answer = |expression| match evaluate(expression, &object) {
            Answer::True => "true",
            Answer::False(why) | Answer::Unknown(why) if why.contains("hunter2") => "a leak",
            Answer::False(_) => "false",
            Answer::Unknown(_) => "unknown",
        };
        assert_eq!(answer("object.status.up - 1 == 2"), "true");
        assert_eq!(answer("object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')"), "true");
        assert_eq!(answer("type(object.status.up) == int"), "true");
        assert_eq!(answer("object.status.health == 'HEALTH_OK'"), "false");
        assert_eq!(answer("has(object.status.ceph)"), "false");
        for expression in ["object.status.health", "object.ceph.up", "object.status.health + 1 > 0", "self.up", "“a"]
        {
            assert_eq!(answer(expression), "unknown", "{expression}");
        }
    }
}
