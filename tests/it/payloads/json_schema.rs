//! The draft that a JSON Schema is judged by, and the dialect of its patterns.

use fastrand::Rng;
use serde_json::{Value, json};

use super::shop::{Expect::*, *};
use crate::support::{Record, Workspace, node, run_with_input};

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

/// A registry whose ids count these schemas from 1. Each may refer to the first as `first.json`.
fn registry_of(schemas: &[Value]) -> Workspace {
    let workspace = shop(json!({"main": {"directory": "registry"}}));
    let stored = |(schema, id): (&Value, u32)| {
        let text = schema.to_string();
        let first = text.contains("first.json").then(|| json!({"name": "first.json", "subject": "s1", "version": 1}));
        let own = with(version(&format!("s{id}"), 1, id, &text), "schemaType", "JSON");
        with(own, "references", Value::from_iter(first))
    };
    store(&workspace, &schemas.iter().zip(1..).map(stored).collect::<Vec<_>>());
    map(&workspace, json!({"any": {}}));
    workspace
}

fn sent(workspace: &Workspace, id: u32, payload: &Value) -> Record {
    event(workspace, "any", framed(id, payload.to_string().as_bytes()))
}

/// Each schema with a payload that keeps to it, and one that breaks it.
#[track_caller]
fn assert_judged(cases: &[(Value, Value, Value)]) {
    let workspace = registry_of(&cases.iter().map(|case| case.0.clone()).collect::<Vec<_>>());
    let both = |((_, good, bad), id): (&(Value, Value, Value), u32)| {
        [(sent(&workspace, id, good), Routed(good.clone())), (sent(&workspace, id, bad), Held("schema_violation", ""))]
    };
    assert_decisions(&workspace, &cases.iter().zip(1..).flat_map(both).collect::<Vec<_>>());
}

/// Up to draft 7, the `maxLength` beside the `$ref` is ignored.
fn short_by_sibling() -> Value {
    json!({"definitions": {"s": {"type": "string"}}, "items": {"$ref": "#/definitions/s", "maxLength": 2}})
}

#[test]
fn a_registered_schema_that_names_no_draft_is_draft_7() {
    let (long, short, number) = (|| json!(["long"]), || json!(["ab"]), || json!([1]));
    assert_judged(&[
        (short_by_sibling(), long(), number()),
        (json!({"$ref": "first.json"}), long(), number()),
        (json!({"$schema": DRAFT_7, "$ref": "first.json"}), long(), number()),
        (json!({"$schema": DRAFT_2020, "$ref": "first.json"}), short(), long()),
        (with(short_by_sibling(), "$schema", DRAFT_2020), short(), long()),
        (json!({"items": {"const": 1}, "prefixItems": [false]}), number(), long()),
        (json!({"dependencies": {"a": ["b"]}, "dependentRequired": {"b": ["c"]}}), json!({"b": 1}), json!({"a": 1})),
        (json!({"items": {"type": "string", "contentEncoding": "base64"}}), json!(["?"]), number()),
        (json!({"items": {"type": "string", "contentMediaType": "application/json"}}), long(), number()),
        // Draft 7 cannot find this anchor.
        (json!({"$defs": {"s": {"$anchor": "s", "type": "string"}}, "items": {"$ref": "#s"}}), long(), number()),
    ]);
}

#[test]
fn the_registered_uri_without_a_version_is_draft_4() {
    let above_1 = |uri| json!({"$schema": uri, "items": {"minimum": 1, "exclusiveMinimum": true, "const": 9}});
    let uri = "http://json-schema.org/schema#";
    let schemas = [
        above_1(uri),
        above_1("http://json-schema.org/schema"),
        above_1("https://json-schema.org/schema#"),
        above_1("https://json-schema.org/schema"),
        json!({"$ref": "first.json"}),
        // Not valid as draft 4.
        json!({"$schema": uri, "items": {"exclusiveMinimum": 1}}),
    ];
    assert_judged(&schemas.map(|schema| (schema, json!([2]), json!([1]))));
}

#[test]
fn a_catalog_file_that_names_no_draft_is_2020_12() {
    let workspace = shop(json!({}));
    workspace.write("catalog/schemas/bare.json", &short_by_sibling().to_string());
    let versionless = with(short_by_sibling(), "$schema", "http://json-schema.org/schema#");
    workspace.write("catalog/schemas/versionless.json", &versionless.to_string());
    workspace.write("catalog/schemas/mail.json", &json!({"items": {"pattern": r"^[\w-.]+@[\w-.]+$"}}).to_string());
    let file = |name| json!({"allowedSchemas": [{"file": format!("schemas/{name}.json")}]});
    map(&workspace, json!({"bare": file("bare"), "versionless": file("versionless"), "mail": file("mail")}));
    let case = |kind, text, expect| (event(&workspace, kind, json!([text]).to_string()), expect);
    assert_decisions(
        &workspace,
        &[
            case("bare", "ab", Routed(json!(["ab"]))),
            case("bare", "long", Held("schema_not_allowed", "longer than 2")),
            case("versionless", "long", Held("schema_not_allowed", "longer than 2")),
            case("mail", "a-b@c.d", Routed(json!(["a-b@c.d"]))),
            case(
                "mail",
                "é@c.d",
                Held("schema_not_allowed", r#"at `/0`, the value does not match "^[\w-.]+@[\w-.]+$""#),
            ),
        ],
    );
}

/// A pattern, a text that it matches in JavaScript, and one that it does not.
const AS_IN_JAVASCRIPT: &[[&str; 3]] = &[
    [r"^[\w-.]+@[\w-.]+$", "a-b.c@d", "a,b@d"],
    [r"^[a-z\d-/_]+$", "a1-/_", "a.b"],
    [r"^[+-\d]$", "-", ","],
    [r"^\d\w$", "1a", "١a"],
    [r"^\w$", "_", "é"],
    [r"\bé|a\b", "aé", "é"],
    [r"^(?!x)a\B", "ab", "aé"],
    [r"^\s$", "\u{feff}", "\u{85}"],
    [r"^.$", "\u{85}", "\r"],
    [r"^a$", "a", "a\n"],
    [r"^\a\e\h\A\z\Z\<\>\-\_\é$", "aehAzZ<>-_é", "a"],
    [r"^\pL\p{2}$", "pLpp", "a"],
    [r"^\cJ[\c1]\c1$", "\n\u{11}\\c1", "\n\u{11}\u{11}"],
    [r"^\0\101\8\400[\b\1]$", "\0A8 0\u{8}", "\0A8 0b"],
    [r"^\u00e9\xe9\u12\xg$", "ééu12xg", "éé"],
    [r"^\u{2}\x{2}$", "uuxx", "\u{2}\u{2}"],
    [r"^[^]$", "\n", ""],
    [r"a[]|b", "b", "a]"],
    [r"^{a}]x{,2}y{1, 2}$", "{a}]x{,2}y{1, 2}", "{a}]xy"],
    [r"^[[]$", "[", "]"],
    [r"^[a&&b][a~~b][+--]$", "&~,", "&~a"],
    [r"^[[:alpha:]]$", ":]", "b"],
    [r"^(?=.*\d)(?!.*-)[\w-.]+$", "a.1", "a-1"],
    [r"(?<=^[\w-.]+)!(?<!a!)", "b-!", "ba!"],
    [r"^(?=a)*(?!b){2}(?:)+.$", "c", "b"],
    [r"^(a)?\1\2(b)\3$", "b\u{3}", "ab\u{3}"],
    [r"^(?<$q>['`])x\k<$q>$", "'x'", "'x`"],
    [r"^\k<q>$", "k<q>", ""],
    [r"^\uD83D\uDE00😀$", "😀😀", "😀"],
    [r"^[\0-\uFFFF]+$", "a😀", ""],
    [r"^[\w-.]{2,300000}$", "a-", "a"],
];
/// The same for what holds in `pattern` alone.
const IN_CODE_UNITS: &[[&str; 3]] = &[
    [r"^.$", "é", "😀"],
    [r"^..$", "😀", "😀😀"],
    [r"^[\uD800-\uDBFF][\uDC00-\uDFFF]$", "😀", "ab"],
    [r"^[^\uD800-\uDFFF]*$", "é", "😀"],
    [r"^😀+$", "😀", "😀😀"],
];
/// What was written for the `u` flag or for another dialect, and can only mean one thing.
const BEYOND_JAVASCRIPT: &[[&str; 3]] = &[
    [r"^\p{L}$", "é", "p{L}"],
    [r"^[\p{Lu}\d-.]\P{L}\u{1F600}$", "-😀😀", "a😀😀"],
    [r"^[😀-😎]$", "😁", "a"],
    [r"(?i)^ab$", "AB", "ac"],
];

#[test]
fn a_pattern_is_read_as_javascript_reads_it() {
    let mut cases = Vec::new();
    for draft in ["http://json-schema.org/draft-04/schema#", DRAFT_7, DRAFT_2020] {
        for [pattern, good, bad] in [AS_IN_JAVASCRIPT, IN_CODE_UNITS, BEYOND_JAVASCRIPT].concat() {
            cases.push((json!({"$schema": draft, "items": {"pattern": pattern}}), json!([good, 1]), json!([bad])));
        }
    }
    assert_judged(&cases);
}

#[test]
fn so_is_a_pattern_for_names() {
    let mut cases = Vec::new();
    for [pattern, good, bad] in AS_IN_JAVASCRIPT.iter().copied() {
        let schemas = [
            json!({"propertyNames": {"pattern": pattern}}),
            json!({"patternProperties": {pattern: {}}, "additionalProperties": false}),
            json!({"$schema": DRAFT_2020, "patternProperties": {pattern: {}}, "unevaluatedProperties": false}),
        ];
        cases.extend(schemas.map(|schema| (schema, json!({good: 1}), json!({bad: 1}))));
    }
    assert_judged(&cases);
}

#[test]
fn translating_patterns_changes_nothing_else() {
    let data = || json!({"pattern": "[]", "patternProperties": {"[]": 1}});
    let by_name = json!({"patternProperties": {r"^[\w-/]$": {"type": "integer"}}});
    let target = "#/patternProperties/%5E%5B%5Cw-~1%5D$";
    let same_twice = json!({"patternProperties": {"a": {"minimum": 1}, r"\x61": {"maximum": 1}}});
    let named_like_keywords = json!({"properties": {"enum": {"pattern": "^[[]$"}, "patternProperties": {"const": 1}}});
    assert_judged(&[
        (by_name.clone(), json!({"-": 1}), json!({"-": "a"})),
        (with(by_name, "items", json!({"$ref": target})), json!([1]), json!(["a"])),
        (json!({"items": {"$ref": format!("first.json{target}")}}), json!([1]), json!(["a"])),
        (json!({"const": data()}), data(), json!({})),
        (json!({"enum": [data()]}), data(), json!({})),
        (same_twice.clone(), json!({"a": 1}), json!({"a": 0})),
        (same_twice, json!({"a": 1}), json!({"a": 2})),
        (named_like_keywords, json!({"enum": "[", "patternProperties": 1}), json!({"enum": "]"})),
    ]);
}

#[test]
fn a_pattern_that_is_broken_or_takes_too_long_gets_a_reason() {
    let each = |pattern: &str| json!({"items": {"pattern": pattern}});
    let exponential = r"^(a*)*(?=b)\1$";
    let workspace = registry_of(&[
        each(exponential),
        json!({"not": each(exponential)}),
        each("^(?:(?=.*x).)*$"),
        each(r"^(?!\s*$)(?=a).*x$"),
        each(r"^(a+)+$|\bx\b"),
        each("[b-a]"),
        each(&"(".repeat(100_000)),
        each("((a{1000}){1000}){1000}"),
        json!({"patternProperties": {"^(?:(?=.*x).)*$": {}}}),
    ]);
    let (long, many) = (json!(["a".repeat(300_000) + " x"]), json!(vec!["a".repeat(50); 10_000]));
    let case = |id, payload: &Value, expect| (sent(&workspace, id, payload), expect);
    assert_decisions(
        &workspace,
        &[
            case(1, &many, Held("schema_violation", "at `/0`, the value takes too long to match")),
            case(2, &many, Held("schema_violation", "takes too long to match")),
            case(3, &long, Held("schema_violation", "takes too long to match")),
            case(3, &json!(["ax"]), Routed(json!(["ax"]))),
            case(4, &long, Routed(long.clone())),
            case(5, &long, Routed(long.clone())),
            case(6, &long, Held("schema_unknown", "at `/items/pattern`, the pattern is no regular expression")),
            case(7, &long, Held("schema_unknown", "no regular expression")),
            case(8, &long, Held("schema_unknown", "too large")),
            case(9, &json!([{long[0].as_str().unwrap(): 1}]), Held("schema_violation", "take too long to match")),
            case(9, &json!({"ax": long}), Routed(json!({"ax": long}))),
        ],
    );
}

/// Pieces are joined at random, so that they also run into one another.
fn any_pattern(rng: &mut Rng, depth: u8) -> String {
    const PIECES: &str = r"a a b A 1 _ é 😀 - - . , : & && ~~ -- / < { } ] [ {1 {,2} ^ $ \d \D \w \W \s \S \b \B \n \t \v
        \- \. \\ \/ \] \a \e \z \A \< \k \c \cJ \ca \c1 \0 \1 \2 \8 \12 \55 \141 \x \x61 \u \u00e9 \u{2} \uD83D \uDE00 [:alpha:]";
    let pieces: Vec<_> = PIECES.split_whitespace().collect();
    let term = |rng: &mut Rng| {
        let atom = match rng.u8(..if depth == 0 { 7 } else { 10 }) {
            0..5 => rng.choice(&pieces).unwrap().to_string(),
            5 | 6 => {
                let members: String = (0..rng.u8(..5)).map(|_| *rng.choice(&pieces).unwrap()).collect();
                format!("[{}{members}]", rng.choice(["", "", "^"]).unwrap())
            }
            _ => {
                let opening = rng.choice(["(", "(", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?<n>"]).unwrap();
                format!("{opening}{})", any_pattern(rng, depth - 1))
            }
        };
        atom + rng.choice(["", "", "", "", "", "", "|", "*", "+", "?", "*?", "{2}", "{0,2}", "{1,}"]).unwrap()
    };
    (0..rng.u8(1..4)).map(|_| term(rng)).collect()
}

#[test]
#[ignore = "needs Node: run scripts/test"]
fn patterns_match_what_they_match_in_node() {
    let mut rng = Rng::with_seed(1);
    let alphabet: Vec<_> =
        "abAcekuxz18_é١😀😎-.,:&~/<{}[]\\ \0\u{1}\u{8}\t\n\r\u{11}\u{85}\u{2028}\u{feff}".chars().collect();
    let mut texts: Vec<_> = alphabet.iter().map(char::to_string).collect();
    let common = ['a', 'b', '1', '-', 'é', '😀'];
    for letters in [&alphabet[..], &common] {
        texts.extend((0..60).map(|_| (0..rng.u8(..5)).map(|_| rng.choice(letters).unwrap()).collect::<String>()));
    }
    let mut patterns: Vec<_> = (0..400).map(|_| any_pattern(&mut rng, 2)).collect();
    patterns.iter_mut().step_by(2).for_each(|pattern| *pattern = format!("^{pattern}$"));
    for [pattern, good, bad] in [AS_IN_JAVASCRIPT, IN_CODE_UNITS].concat() {
        patterns.push(pattern.into());
        texts.extend([good.into(), bad.into()]);
    }
    let question = json!({"patterns": patterns, "texts": texts}).to_string();
    let answers = run_with_input(&mut node("patterns.cjs"), question).expect_status(0).json();
    assert_eq!(answers.len(), patterns.len());

    let (mut schemas, mut payloads) = (Vec::new(), Vec::new());
    for (pattern, matches) in patterns.iter().zip(&answers).filter(|(_, matches)| !matches.is_null()) {
        let those =
            |wanted: bool| texts.iter().enumerate().filter(move |(at, _)| matches[at] == wanted).map(|own| own.1);
        // In a key of `patternProperties`, a character past U+FFFF is one character.
        let is_comparable =
            |text: &&String| !format!("{pattern}{text}").contains(['😀', '😎']) && !pattern.contains(r"\uD");
        let names = |wanted| Value::from_iter(those(wanted).filter(is_comparable).map(|text| (text.clone(), 1)));
        let key = if is_comparable(&&String::new()) { pattern } else { "" };
        schemas.push(json!({"properties": {
            "matched": {"items": {"pattern": pattern}},
            "unmatched": {"items": {"not": {"pattern": pattern}}},
            "matchedNames": {"patternProperties": {key: true}, "additionalProperties": false},
            "unmatchedNames": {"patternProperties": {key: false}},
        }}));
        let [matched, unmatched] = [true, false].map(|wanted| Value::from_iter(those(wanted).cloned()));
        let payload = json!({"matched": matched, "unmatched": unmatched, "matchedNames": names(true), "unmatchedNames": names(false)});
        payloads.push((pattern, payload));
    }
    let telling = payloads.iter().filter(|(_, own)| !own["matched"][0].is_null() && !own["unmatched"][0].is_null());
    assert!(telling.count() > patterns.len() / 3);

    let workspace = registry_of(&schemas);
    let records: Vec<_> = payloads.iter().zip(1..).map(|((_, payload), id)| sent(&workspace, id, payload)).collect();
    let differences: Vec<_> = (payloads.iter().zip(workspace.explain(&records)))
        .filter(|(_, decision)| decision["outcome"] != "routed")
        .map(|((pattern, _), decision)| format!("{pattern}   {}", decision["detail"].as_str().unwrap()))
        .collect();
    assert!(differences.is_empty(), "{} of {} differ:\n{}", differences.len(), records.len(), differences.join("\n"));
}
