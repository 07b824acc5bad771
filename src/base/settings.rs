//! Reading an agent's settings, in any of their formats, as one kind of tree.

use std::ffi::OsStr;
use std::path::Path;

use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};

use super::text::without_bom;

/// JSON with comments and trailing commas, and none of the parser's other liberties.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// It may have comments and trailing commas.
    Json,
    Toml,
    Dotenv,
}

/// The message quotes nothing, because settings may hold keys.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it is not valid JSON at line {line}")]
    Json { line: usize },
    #[error("it is not valid TOML at line {line}")]
    Toml { line: usize },
}

impl Format {
    /// The format that a file's name states, or else the one that its contents are in.
    pub fn of(path: &Path, bytes: &[u8]) -> Self {
        match Self::by_name(path) {
            Some(format) => format,
            _ if Self::Json.parse(bytes).is_ok() => Self::Json,
            _ if Self::Toml.parse(bytes).is_ok() => Self::Toml,
            _ => Self::Dotenv,
        }
    }

    pub fn by_name(path: &Path) -> Option<Self> {
        match path.extension().and_then(OsStr::to_str)? {
            "json" | "jsonc" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }

    /// `None` if this format cannot hold `settings`.
    pub fn write(self, settings: &Value) -> Option<Vec<u8>> {
        match self {
            Self::Json => Some(format!("{settings:#}\n").into_bytes()),
            Self::Toml => toml::to_string(settings).ok().map(String::into_bytes),
            Self::Dotenv => None,
        }
    }

    pub fn parse(self, bytes: &[u8]) -> Result<Value, Malformed> {
        let text = String::from_utf8_lossy(without_bom(bytes));
        match self {
            Self::Json => parse_json(&text),
            Self::Toml => parse_toml(&text),
            Self::Dotenv => Ok(parse_dotenv(&text)),
        }
    }
}

fn parse_json(text: &str) -> Result<Value, Malformed> {
    // Most files have no comments, and this parser is several times quicker.
    if let Ok(settings) = serde_json::from_str(text) {
        return Ok(settings);
    }
    jsonc_parser::parse_to_serde_value(text, &JSONC).map_err(|error| Malformed::Json {
        line: error.line_display(),
    })
}

fn parse_toml(text: &str) -> Result<Value, Malformed> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let newlines = text.bytes().take(offset).filter(|&byte| byte == b'\n');
        Malformed::Toml {
            line: 1 + newlines.count(),
        }
    })
}

/// A line that is no assignment is skipped, as the programs that read such files skip it.
fn parse_dotenv(text: &str) -> Value {
    // The parser would replace `$NAME` with one of the launcher's own variables.
    let literal = text.replace('$', "\u{fffd}");
    let mut variables = Map::new();
    for (name, value) in dotenvy::from_read_iter(literal.as_bytes()).flatten() {
        variables.insert(name, value.into());
    }
    Value::Object(variables)
}

/// Objects merge key by key, and arrays are joined. Otherwise the later value wins.
pub fn merge(into: &mut Value, later: Value) {
    match (into, later) {
        (Value::Object(into), Value::Object(later)) => {
            for (key, value) in later {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(into), Value::Array(later)) => into.extend(later),
        (into, later) => *into = later,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(name: &str, text: &str) -> Result<Value, Malformed> {
        Format::of(Path::new(name), text.as_bytes()).parse(text.as_bytes())
    }

    #[test]
    fn a_byte_order_mark_line_endings_and_comments_change_nothing() {
        for (name, text) in [
            (
                "a.json",
                "// \"url\": \"b\"\n{\"url\": \"a\", /* \"x\": 1 */\n}\n",
            ),
            ("a.toml", "# url = 'b'\nurl = 'a' # url = 'c'\n"),
            (".env", "# url=b\nexport url=a # url=c\n"),
            (".env", "url=\"a\"\nnot an assignment\n"),
        ] {
            let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            for name in [name, "config"] {
                assert_eq!(read(name, text), Ok(json!({"url": "a"})), "{text}");
                assert_eq!(read(name, &from_windows), read(name, text), "{text}");
            }
        }
    }

    #[test]
    fn a_mistake_is_reported_by_its_line() {
        assert_eq!(read("a.json", "{\n?"), Err(Malformed::Json { line: 2 }));
        assert_eq!(
            read("a.toml", "\n\na = ?"),
            Err(Malformed::Toml { line: 3 })
        );
    }

    #[test]
    fn endless_nesting_is_a_mistake() {
        let brackets = "[".repeat(100_000);
        assert!(read("a.json", &brackets).is_err());
        assert!(read("a.toml", &format!("a = {brackets}")).is_err());
    }

    #[test]
    fn a_dotenv_file_cannot_read_the_launchers_variables() {
        assert_eq!(read(".env", "a=$PATH"), Ok(json!({"a": "\u{fffd}PATH"})));
    }
}
