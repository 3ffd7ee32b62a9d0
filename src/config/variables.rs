//! `${VAR}`, `${file:PATH}` and their `:-default` inside values.

use std::{
    cell::Cell,
    env::VarError,
    path::{Component, Path},
};

use super::{Bounds, secret_files};
use crate::{
    catalog::{Fault, Node, Style},
    ids::{Invalid, excerpt, invalid},
};

pub type Environment<'a> = &'a dyn Fn(&str) -> Result<String, VarError>;

/// What one file of a config may read.
pub struct Variables<'a> {
    environment: Environment<'a>,
    /// What paths are relative to.
    folder: &'a Path,
    /// What lies outside them is not looked up, so that nothing tells its value or whether it is there.
    bounds: Option<&'a Bounds>,
    /// Set by a variable or a file that this process lacks, and another may have.
    pub lacks_one: Cell<bool>,
}

impl<'a> Variables<'a> {
    /// For the file at this path.
    pub fn of(file: &'a Path, environment: Environment<'a>) -> Self {
        Self { environment, folder: file.parent().unwrap_or(Path::new("")), bounds: None, lacks_one: Cell::new(false) }
    }

    pub fn within(self, bounds: &'a Bounds) -> Self {
        Self { bounds: Some(bounds), ..self }
    }

    /// Expands within scalars, after parsing, so that no variable can change the file's structure.
    pub fn expand(&self, root: &mut Node) -> Vec<Fault> {
        let mut faults = Vec::new();
        root.for_each_scalar(&mut |text, style, place| {
            if text.contains("${") {
                match self.expand_text(text) {
                    Ok(expanded) => *text = expanded.into(),
                    Err(message) => faults.push(Fault::new(place, message)),
                }
                *style = Style::Expanded { quoted: *style != Style::Plain };
            }
        });
        faults
    }

    fn expand_text(&self, mut rest: &str) -> Result<String, Invalid> {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            let malformed =
                "a variable is `${NAME}`, `${NAME:-default}` or `${file:PATH}`: write `$${` for a literal `${`";
            let (inside, after) = after.split_once('}').ok_or(malformed)?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            if default.is_some_and(|default| default.contains("${")) {
                return Err("a variable's default cannot hold another variable".into());
            }
            let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            expanded += &match name.strip_prefix("file:") {
                Some(path) if path.contains("${") => return Err("the path of a file cannot hold a variable".into()),
                Some(path) if !path.is_empty() => self.file(path, default)?,
                None if is_name => self.variable(name, default)?,
                _ => return Err(malformed.into()),
            };
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn variable(&self, name: &str, default: Option<&str>) -> Result<String, Invalid> {
        if let Some(why) = self.bounds.and_then(|own| own.check_within("variables", Some(&own.variables), name)) {
            return Err(invalid!("the variable {why}"));
        }
        match ((self.environment)(name), default) {
            (Err(VarError::NotUnicode(_)), _) => self.lacking(invalid!("the variable `{name}` is not UTF-8 text")),
            (Ok(value), _) if !value.is_empty() => Ok(value),
            (_, Some(default)) => Ok(default.to_owned()),
            (Ok(empty), None) => Ok(empty),
            (Err(_), None) => {
                self.lacking(invalid!("the variable `{name}` is not set: set it, or write `${{{name}:-default}}`"))
            }
        }
    }

    fn file(&self, written: &str, default: Option<&str>) -> Result<String, Invalid> {
        if let Some(bounds) = self.bounds {
            if let Some(why) = bounds.check_within("secretFiles", Some(&bounds.secret_files), written) {
                return Err(invalid!("the file {why}"));
            } else if Path::new(written).components().any(|step| step == Component::ParentDir) {
                return Err("a file with bounds has no `..` in a path".into());
            }
        }
        let (path, shown) = (self.folder.join(written), excerpt(written));
        match secret_files::read(&path, self.bounds.map(|bounds| bounds.team.as_str())) {
            Ok(Some(text)) => Ok(text),
            Ok(None) if let Some(default) = default => Ok(default.to_owned()),
            Ok(_) if path.exists() => self.lacking(invalid!("the file `{shown}` is empty")),
            Ok(_) => self.lacking(invalid!("there is no file `{shown}`: a path is relative to the config")),
            Err(error) => self.lacking(invalid!("the file `{shown}` cannot be read: {error}")),
        }
    }

    fn lacking(&self, why: Invalid) -> Result<String, Invalid> {
        self.lacks_one.set(true);
        Err(why)
    }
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
        let expand = |text| Variables::of(Path::new("semroute.yaml"), &environment).expand_text(text);
        assert_eq!(expand("${A}/${B:-h:1}/${EMPTY:-d}/${EMPTY}$${A}$x").unwrap(), "${B}/h:1/d/${A}$x");
        assert!(expand("${B}").unwrap_err().contains("`B` is not set"));
        assert!(expand("${A").is_err() && expand("${A-x}").is_err());
    }

    #[test]
    fn a_file_gives_its_text_however_it_was_saved() {
        let folder = tempfile::tempdir().unwrap();
        let (config, environment) = (folder.path().join("semroute.yaml"), |_: &str| Err(VarError::NotPresent));
        let expand = |text| Variables::of(&config, &environment).expand_text(text);
        let with = |content: &[u8], text| {
            std::fs::write(folder.path().join("clé"), content).unwrap();
            expand(text)
        };
        for saved in ["sé ${x}", "sé ${x}\n", "\u{feff}sé ${x}\r\n\r\n", "\n sé ${x} \n"] {
            assert_eq!(with(saved.as_bytes(), "Bearer ${file:clé}").unwrap(), "Bearer sé ${x}", "{saved:?}");
        }
        assert_eq!(with(b"a\r\nb\r\n", "${file:clé}").unwrap(), "a\nb");
        assert_eq!(with(b"\n", "${file:clé:-a}${file:none:-b}").unwrap(), "ab");
        let too_large = vec![b'a'; (1 << 20) + 1];
        let faults =
            [(&b"\n"[..], "is empty"), (b"\xff\xfea\0", "not UTF-8"), (b"a\0b\0", "not UTF-8"), (&too_large, "1 MiB")];
        for (content, cause) in faults {
            assert!(with(content, "${file:clé}").unwrap_err().contains(cause), "{cause}");
        }
        assert!(expand("${file:none}").unwrap_err().contains("there is no file `none`"));
        assert!(expand("${file:.}").unwrap_err().contains("no regular file"));
        assert!(expand("${file:}").is_err() && expand("${file:${A}/b}").is_err());
    }
}
