//! `${VAR}` and `${VAR:-default}` inside values.

use std::env::VarError;

use crate::{
    catalog::{Fault, Node, Style},
    ids::{Invalid, invalid},
};

pub type Environment<'a> = &'a dyn Fn(&str) -> Result<String, VarError>;
/// Why a file may not read this variable.
pub type Refusal<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Expands within scalars, after parsing, so that no variable can change the file's structure.
pub fn expand(root: &mut Node, environment: Environment<'_>) -> Vec<Fault> {
    expand_within(root, environment, &|_| None)
}

/// A variable that has a `refusal` is not looked up, so that nothing tells its value or whether it is set.
pub fn expand_within(root: &mut Node, environment: Environment<'_>, refusal: Refusal<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    root.for_each_scalar(&mut |text, style, place| {
        if text.contains("${") {
            match expand_text(text, environment, refusal) {
                Ok(expanded) => *text = expanded.into(),
                Err(message) => faults.push(Fault::new(place, message)),
            }
            *style = Style::Expanded { quoted: *style != Style::Plain };
        }
    });
    faults
}

fn expand_text(mut rest: &str, environment: Environment<'_>, refusal: Refusal<'_>) -> Result<String, Invalid> {
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        expanded += before;
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let malformed = "a variable is `${NAME}` or `${NAME:-default}`: write `$${` for a literal `${`";
        let (inside, after) = after.split_once('}').ok_or(malformed)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(malformed.into());
        }
        if default.is_some_and(|default| default.contains("${")) {
            return Err("a variable's default cannot hold another variable".into());
        }
        if let Some(why) = refusal(name) {
            return Err(invalid!("the variable {why}"));
        }
        match (environment(name), default) {
            (Err(VarError::NotUnicode(_)), _) => return Err(invalid!("the variable `{name}` is not UTF-8 text")),
            (Ok(value), _) if !value.is_empty() => expanded += &value,
            (_, Some(default)) => expanded += default,
            (Ok(_), None) => {}
            (Err(_), None) => {
                return Err(invalid!("the variable `{name}` is not set: set it, or write `${{{name}:-default}}`"));
            }
        }
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_as_in_a_shell() {
        let environment = |name: &str| match name {
            "A" => Ok("${B}".to_owned()),
            "EMPTY" => Ok(String::new()),
            _ => Err(VarError::NotPresent),
        };
        let expand = |text| expand_text(text, &environment, &|_| None);
        assert_eq!(expand("${A}/${B:-h:1}/${EMPTY:-d}/${EMPTY}$${A}$x").unwrap(), "${B}/h:1/d/${A}$x");
        assert!(expand("${B}").unwrap_err().contains("`B` is not set"));
        assert!(expand("${A").is_err() && expand("${A-x}").is_err());
    }
}
