use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{canonical::Canonical, *};
use crate::{catalog::Content, ids::Digest};

const BOARD: &str = "urn:board";
const NOW: Timestamp = Timestamp::constant(1000, 0);

fn key(seed: u8) -> PrivateKey {
    PrivateKey::from_seed(&[seed; 32])
}

/// Key 1 signs everything, and `revocation_key` only lists.
fn keyring(revocation_key: u8) -> Keyring {
    Keyring { keys: vec![key(1).public()], threshold: 1, revocation_keys: vec![key(revocation_key).public()] }
}

fn edition(sequence: u64) -> Edition {
    Edition { sequence, created_at: NOW, expires_at: Timestamp::constant(2000, 0) }
}

fn content(records: &[(u8, u8)]) -> Content {
    let records: std::collections::BTreeMap<_, _> = records.iter().map(|(id, to)| (id.to_string(), to)).collect();
    let link = |(id, to)| json!({"id": id, "from": "urn:a", "relation": "broader", "to": format!("urn:{to}")});
    let content = json!({"links": records.iter().map(link).collect::<Vec<_>>(), "schemas": records.iter().map(|(id, to)| (id, to.to_string())).collect::<std::collections::BTreeMap<_, _>>()});
    serde_json::from_value(content).unwrap()
}

fn snapshot(sequence: u64, records: &[(u8, u8)]) -> Snapshot {
    sign_snapshot(BOARD, "test", edition(sequence), &content(records), Vec::new(), &[key(1)]).unwrap()
}

fn list(sequence: u64, signers: &[u8], ids: &[&str]) -> Vec<u8> {
    let revoked = ids.iter().map(|id| Revoked { id: (*id).into(), reason: String::new() }).collect();
    let keys: Vec<_> = signers.iter().map(|seed| key(*seed)).collect();
    RevocationList::new(BOARD, edition(sequence), revoked).sign(&keys).unwrap()
}

fn binding(accepted: &Accepted) -> Vec<String> {
    accepted.revocations().unwrap().revoked.into_keys().collect()
}

#[test]
fn a_signature_is_the_one_that_openssl_makes() {
    let envelope: Value = serde_json::from_str(&Envelope::seal("t", &json!({}), &[key(7)]).unwrap().to_json()).unwrap();
    let by_openssl = "RRKp42Sdk0eBfD8G0fd5ZGdMRoyw7yLUMrrSRuzK5Y7YbI5enlgqFaQ5Ga6eVaVI9OHKbM7u3/ZulAj57HrVBw==";
    assert_eq!(envelope["signatures"][0]["sig"], by_openssl);
}

#[test]
fn an_envelope_may_use_url_safe_base64_and_carry_unknown_fields_and_bad_signatures() {
    let mut envelope: Value = serde_json::from_slice(&list(1, &[1], &["???>>>~~~"])).unwrap();
    let url_safe = |text: &Value| text.as_str().unwrap().replace('+', "-").replace('/', "_").replace('=', "");
    assert!(url_safe(&envelope["payload"]).contains(['-', '_']));
    envelope["payload"] = url_safe(&envelope["payload"]).into();
    envelope["signatures"] =
        json!([{"sig": "not base64!"}, {"keyid": "a lie", "sig": url_safe(&envelope["signatures"][0]["sig"])}]);
    envelope["comment"] = "unknown".into();
    let mut accepted = Accepted::nothing(BOARD, keyring(2));
    assert_eq!(accepted.offer_revocations(envelope.to_string().as_bytes(), NOW), Ok(true));
}

#[test]
fn a_key_for_which_anyone_can_sign_is_refused() {
    let identity = [&BASE64_STANDARD.decode("MCowBQYDK2VwAyEA").unwrap()[..], &[1], &[0; 31]].concat();
    let pem = format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", BASE64_STANDARD.encode(identity));
    assert!(PublicKey::from_pem(pem.as_bytes()).unwrap_err().contains("weak key"));
}

#[test]
fn a_key_reads_alike_however_its_file_was_saved() {
    let pem = String::from_utf8(key(1).public().to_pem()).unwrap();
    for saved in [
        format!("\u{feff}{}", pem.replace('\n', "\r\n")),
        format!("\n\n{}", pem.trim()),
        format!("Board\n{pem}"),
        pem.replace('\n', "\r    "),
    ] {
        assert_eq!(PublicKey::from_pem(saved.as_bytes()), Ok(key(1).public()), "{saved:?}");
    }
    assert!(PublicKey::from_pem(pem.repeat(2).as_bytes()).unwrap_err().contains("2 PEM blocks"));
}

#[test]
fn an_entry_binds_until_a_quorum_omits_it() {
    let mut accepted = Accepted::nothing(BOARD, keyring(2));
    accepted.offer_revocations(&list(1, &[1], &["a"]), NOW).unwrap();
    accepted.offer_revocations(&list(2, &[2], &["b"]), NOW).unwrap();
    assert_eq!(binding(&accepted), ["a", "b"]);
    // The same list, now cosigned by the board.
    accepted.offer_revocations(&list(2, &[2, 1], &["b"]), NOW).unwrap();
    assert_eq!(binding(&accepted), ["b"]);
    assert_eq!(accepted.offer_revocations(&list(2, &[2], &["b"]), NOW), Ok(false));
}

#[test]
fn replacing_a_revocation_key_reinstates_nothing_even_if_an_old_list_is_replayed() {
    let mut before = Accepted::nothing(BOARD, keyring(2));
    before.offer_revocations(&list(2, &[1], &[]), NOW).unwrap();
    before.offer_revocations(&list(u64::MAX, &[2], &["a"]), NOW).unwrap();

    let mut after = Accepted::nothing(BOARD, keyring(3));
    after.restore_revocations(before.kept_revocations()).unwrap();
    assert!(after.revocations().is_none());
    assert_eq!(after.offer_revocations(&list(1, &[1], &[]), NOW).unwrap_err().cause, Cause::Rollback);
    after.offer_revocations(&list(2, &[1], &[]), NOW).unwrap();
    after.offer_revocations(&list(3, &[3], &["b"]), NOW).unwrap();
    assert_eq!(binding(&after), ["a", "b"]);
}

#[test]
fn an_expired_file_replaces_only_one_that_has_expired_too() {
    let expired = Edition { expires_at: NOW, ..edition(2) };
    let expired = sign_snapshot(BOARD, "test", expired, &content(&[]), Vec::new(), &[key(1)]).unwrap().file;
    let mut accepted = Accepted::nothing(BOARD, keyring(2));
    accepted.offer_snapshot(snapshot(1, &[]).file, NOW).unwrap();
    assert_eq!(accepted.offer_snapshot(expired.clone(), NOW).unwrap_err().cause, Cause::Expired);
    assert_eq!(accepted.offer_snapshot(expired, Timestamp::constant(3000, 0)), Ok(true));
}

#[test]
fn a_key_that_stands_twice_is_refused_though_the_digest_would_hold() {
    let file = String::from_utf8(snapshot(1, &[(1, 1)]).file.to_vec()).unwrap();
    let refusal = Snapshot::unverified(file.replace("{\"from\"", "{\"to\":\"urn:x\",\"from\"").as_bytes().into());
    assert!(refusal.unwrap_err().detail.contains("`to` stands twice"));
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-1e15..1e15).prop_map(|number: f64| json!(number)),
        any::<String>().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(ODD_NAME, inner, 0..4).prop_map(|entries| json!(entries)),
        ]
    })
}

/// Sorts differently in UTF-8 and in UTF-16.
const ODD_NAME: &str = "[a\"\u{fb33}\u{1f600}]{0,2}";

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_digest_made_in_pieces_is_that_of_the_whole(
        records in prop::collection::vec(any_json(), 0..4),
        files in prop::collection::btree_map(ODD_NAME, any::<String>(), 0..6),
    ) {
        let content = json!({"schemas": files, "mappings": records});
        let raw = serde_json::value::RawValue::from_string(format!("{content:#}")).unwrap();
        prop_assert_eq!(Canonical::read(&raw).unwrap().digest(), Digest::of_json(&content));
    }

    #[test]
    fn a_delta_rebuilds_the_very_file(
        old in prop::collection::vec((0..12u8, 0..2u8), 0..10),
        new in prop::collection::vec((0..12u8, 0..2u8), 0..10),
    ) {
        let (old, new) = (snapshot(1, &old), snapshot(2, &new));
        let mut accepted = Accepted::nothing(BOARD, keyring(2));
        accepted.offer_snapshot(old.file.clone(), NOW).unwrap();
        prop_assert_eq!(accepted.offer_delta(&make_delta(&old, &new).unwrap(), NOW), Ok(true));
        prop_assert_eq!(&accepted.snapshot.unwrap().file, &new.file);
    }
}

#[test]
fn no_changed_byte_or_cut_gives_other_content_or_a_panic() {
    let signed = snapshot(1, &[(1, 2)]);
    for at in 0..signed.file.len() {
        let mut flipped = signed.file.to_vec();
        flipped[at] ^= 1;
        for file in [&flipped[..], &signed.file[..at]] {
            read_signed(file);
            if let Ok(read) = Snapshot::verify(Arc::from(file), BOARD, &keyring(2)) {
                assert_eq!((&read.manifest, &read.content), (&signed.manifest, &signed.content), "at {at}");
            }
        }
    }
}
