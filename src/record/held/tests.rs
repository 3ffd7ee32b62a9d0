use super::*;
use crate::{ids::Reason, record::from_kcat};

fn frozen(text: &str) -> OwnedRecord {
    from_kcat(&serde_json::from_str(text).unwrap()).unwrap()
}

fn quarantined() -> OwnedRecord {
    frozen(include_str!("../../../tests/frozen/quarantined.v1.json"))
}

fn dead_lettered() -> OwnedRecord {
    frozen(include_str!("../../../tests/frozen/dead-lettered.v1.json"))
}

#[test]
fn the_frozen_quarantined_record_opens_under_its_true_origin() {
    let stored = quarantined();
    let entry = Entry::read(&stored.view()).unwrap();
    let Record { timestamp, key, value, headers, .. } = entry.record;
    assert_eq!(entry.record.origin().text(), "orders/2/42");
    assert_eq!((timestamp, key, value, headers.len()), (Some(1_790_000_000_000), Some(&b"customer-7"[..]), None, 6));
    assert_eq!((entry.reason, &entry.owes), ("semantic_mapping_inexact", &Owes::Routes(vec!["billing", "refunds"])));
    let held_by = HeldBy::read(entry.held_by.unwrap()).unwrap();
    assert_eq!(held_by.authorities[0].snapshot.as_ref().unwrap().sequence, 7);
    assert_eq!(Some(&*held_by.text()), entry.held_by);
    assert_eq!(entry.to_record(&stored.topic), stored);
}

#[test]
fn the_frozen_dead_letter_opens_as_the_element_that_it_was() {
    let stored = dead_lettered();
    let entry = Entry::read(&stored.view()).unwrap();
    assert_eq!((entry.record.topic, entry.record.offset, entry.record.element), ("orders.placed", 9, Some(3)));
    assert_eq!((entry.event_id, &entry.owes, entry.held_by), (Some("e-2"), &Owes::Trigger("notify"), None));
    assert_eq!(entry.to_record(&stored.topic), stored);
}

#[test]
fn our_headers_do_not_pile_up_on_an_entry_that_is_fed_in_again() {
    let (owner, finding) = (Owner { group: "g", cluster: "c" }, Reason::EventMalformed.because("It is broken"));
    let original = vec![Header::text("semroute.reason", "the producer's own"), Header::text(ORIGINALS, "0")];
    let mut record = OwnedRecord { topic: "t".into(), headers: original.clone(), ..OwnedRecord::default() };
    let mut counts = Vec::new();
    for _ in 0..3 {
        record = Entry::new(owner, record.view(), &finding).to_record("t");
        assert_eq!(Entry::read(&record.view()).unwrap().record.headers, original);
        counts.push(record.headers.len());
    }
    assert_eq!(counts, [counts[0]; 3]);
}

#[test]
fn a_foreign_or_damaged_record_is_an_error() {
    let fault = |damage: &dyn Fn(&mut OwnedRecord)| {
        let mut stored = quarantined();
        damage(&mut stored);
        Entry::read(&stored.view()).unwrap_err().to_string()
    };
    let set = |stored: &mut OwnedRecord, name, value: &'static str| {
        stored.headers.iter_mut().rfind(|header| header.is(name)).unwrap().value = Some(value.as_bytes().into());
    };
    assert!(fault(&|stored| stored.headers.clear()).contains("did not write it"));
    assert!(fault(&|stored| set(stored, ORIGINALS, "999")).contains("did not write it"));
    assert!(fault(&|stored| set(stored, FORMAT, "3")).contains("needs a later semroute"));
    assert!(fault(&|stored| set(stored, FORMAT, "2")).contains("lacks the header `semroute.routes`"));
    assert!(
        fault(&|stored| stored.headers.retain(|header| !header.is(REASON)))
            .contains("lacks the header `semroute.reason`")
    );
    assert!(fault(&|stored| set(stored, ORIGIN_HEADER, "orders/2/43")).contains("has been changed"));
    assert!(fault(&|stored| set(stored, "ce_id", "e-9")).contains("has been changed"));
    assert!(fault(&|stored| stored.key = None).contains("has been changed"));
}

#[test]
fn the_frozen_entry_of_an_unverified_authority_opens_with_its_unsigned_files() {
    let stored = frozen(include_str!("../../../tests/frozen/quarantined-unverified.v1.json"));
    let entry = Entry::read(&stored.view()).unwrap();
    let unsigned = Some(Signed { sequence: 0, signers: Vec::new() });
    let authority = HeldBy::read(entry.held_by.unwrap()).unwrap().authorities.remove(0);
    assert_eq!((&authority.snapshot, &authority.revocations), (&unsigned, &unsigned));
    assert_eq!(entry.to_record(&stored.topic), stored);
}

#[test]
fn an_entry_never_has_more_headers_than_can_be_read_back_and_loses_none() {
    let (owner, finding) = (Owner { group: "g", cluster: "c" }, Reason::EventTooLarge.because("It is large"));
    for (headers, routes, held_by) in [(100_000, 0, None), (99_990, 1, Some("{}")), (2, 100_000, Some("{}"))] {
        let header = |number: usize| Header {
            name: number.to_string().into_bytes().into(),
            value: number.is_multiple_of(2).then(|| vec![0xff].into()),
        };
        let record = OwnedRecord {
            topic: "t".into(),
            key: Some(b"k".into()),
            headers: (0..headers).map(header).collect(),
            ..OwnedRecord::default()
        };
        let entry =
            Entry { owes: Owes::routes(&vec!["r"; routes]), held_by, ..Entry::new(owner, record.view(), &finding) };
        let mut stored = entry.to_record("held");
        assert!(stored.headers.len() <= crate::record::MAX_HEADERS);
        assert_eq!(entry_headers::EntryHeaders::at(&stored.view()).unwrap().id, entry.id().as_str());
        assert!(with_unfolded(&stored.view(), |stored| Entry::read(stored).unwrap() == entry));

        let fold = stored.headers.iter_mut().find(|header| header.is("semroute.folded-headers")).unwrap();
        fold.value.as_mut().unwrap().to_mut().pop();
        assert!(
            with_unfolded(&stored.view(), |stored| Entry::read(stored).unwrap_err().to_string())
                .contains("it is damaged")
        );
    }
}

#[test]
fn the_frozen_entry_of_format_2_opens_with_its_routes_and_so_does_its_stopgap() {
    let stored = frozen(include_str!("../../../tests/frozen/quarantined.v2.json"));
    let entry = Entry::read(&stored.view()).unwrap();
    let Progress { concept, owed, served, owed_only, .. } = entry.known_progress().unwrap();
    assert_eq!((concept.as_deref(), owed_only), (Some("urn:example:shop:event/order-placed"), false));
    let known = |name: &str| KnownRoute {
        name: name.into(),
        topic: Some(format!("sample-shop.{name}")),
        takes: concept.clone(),
    };
    assert_eq!((owed, served), (vec![known("billing")], vec![known("search")]));
    assert_eq!(entry.to_record(&stored.topic), stored);

    let stopgap = frozen(include_str!("../../../tests/frozen/quarantined-stopgap.v1.json"));
    assert_eq!(Entry::read(&stopgap.view()).unwrap(), entry);
    let earlier = Entry { progress: None, ..entry.clone() };
    assert_eq!(entry.stopgap_after(&earlier).unwrap().to_record(&stored.topic), stopgap);
    assert_eq!([entry.stopgap_after(&entry), earlier.stopgap_after(&earlier)], [None, None]);
}

#[test]
fn the_frozen_folded_dead_letter_opens_with_all_its_headers() {
    let stored = frozen(include_str!("../../../tests/frozen/dead-lettered-folded.v2.json"));
    let original =
        [Header::text("trace", "abc"), Header { name: b"hop".into(), value: None }, Header::text("hop", "2")];
    with_unfolded(&stored.view(), |stored| assert_eq!(Entry::read(stored).unwrap().record.headers, original));
}
