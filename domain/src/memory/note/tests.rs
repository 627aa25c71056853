use proptest::prelude::*;

use super::*;

const ID: &str = "0b9e1c52-7d1e-4f6a-9c3b-2a5d8e7f1a04";
const CLEAN: &str = "---\nschemaVersion: 1\nid: 0b9e1c52-7d1e-4f6a-9c3b-2a5d8e7f1a04\ntitle: Café 部署\n\
    createdAt: 1767225600000\nupdatedAt: 1767225600000\narchived: false\ntags:\n- ops\n- db\nprovenanceIds: []\n---\nOne\n\nTwo\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Note, Warning> {
    Note::read("a.md", bytes.as_ref()).map(|note| Note {
        revision: String::new(),
        ..note
    })
}

/// Without the way in which its frontmatter was typed.
fn meaning(bytes: impl AsRef<[u8]>) -> Result<Note, Warning> {
    read(bytes).map(|note| Note {
        entries: Vec::new(),
        ..note
    })
}

fn new_year() -> DateTime<Utc> {
    "2026-01-01T00:00:00Z".parse().unwrap()
}

fn change(title: &str, body: &str) -> NoteChange {
    NoteChange {
        title: Some(title.into()),
        body: Some(body.into()),
        ..NoteChange::default()
    }
}

#[test]
fn a_new_note_has_packetbenchs_name_and_keys() {
    let tags = Some(["ops", " db ", "OPS", ""].map(String::from).into());
    let file = Note::blank(ID, "").written(
        NoteChange {
            tags,
            ..change(" Café 部署", "One\r\n\r\nTwo\n\n")
        },
        "",
        new_year(),
    );
    assert_eq!(file.unwrap(), CLEAN);
    let long = format!("{} b", "a".repeat(59));
    let paths =
        ["How we -- deploy!", "部署", "../../etc", &long].map(|title| Note::blank(ID, title).path);
    assert_eq!(
        paths,
        ["how-we-deploy", "note", "etc", &long[..59]].map(|slug| format!("{slug}-0b9e1c52.md"))
    );
}

#[test]
fn a_note_reads_the_same_however_it_was_saved() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
    let marked = format!("\u{feff}{CLEAN}");
    let dated = |date| CLEAN.replace("1767225600000", date).into_bytes();
    for bytes in [
        marked.clone().into_bytes(),
        marked.replace('\n', "\r\n").into_bytes(),
        CLEAN.replace('\n', "\r").into_bytes(),
        format!("\n{}", CLEAN.replace("---\n", "--- \n").trim_end()).into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(CLEAN, u16::to_le_bytes),
        format!("---\nTags: ops, db\nupdated_at: 2026-01-01\ntitle: 'Café 部署'\nid: {ID}\ncreatedAt: 1767225600\n---\n\nOne\n\nTwo").into_bytes(),
        dated("2026-01-01T01:00:00+01:00"),
        dated("2026-01-01 00:00"),
        dated("\"January 1, 2026\""),
    ] {
        assert_eq!(meaning(&bytes), Ok(meaning(CLEAN).unwrap()), "{}", String::from_utf8_lossy(&bytes));
    }
    assert_eq!(read(CLEAN).unwrap().created, Some(new_year()));
    assert_eq!(read(dated("last spring")).unwrap().created, None);
}

#[test]
fn a_plain_file_is_a_note_and_a_write_adopts_it() {
    let note = read("```sh\n# no title\n```\n# The `real` one\n").unwrap();
    assert_eq!(
        (&*note.id, &*note.title, &note.tags[..]),
        ("md:a.md", "The real one", &["unmanaged".to_owned()][..])
    );
    assert_eq!(read("Only words").unwrap().title, "a");
    let adopted = read(note.written(NoteChange::default(), ID, new_year()).unwrap()).unwrap();
    assert_eq!(
        (&*adopted.id, adopted.body, adopted.tags),
        (ID, note.body, vec![])
    );
}

#[test]
fn a_write_keeps_the_keys_of_other_programs() {
    let note = read(CLEAN.replace("archived", "aliases: [x]\narchived")).unwrap();
    assert!(
        note.written(change("New", ""), "", new_year())
            .unwrap()
            .ends_with("provenanceIds: []\naliases: [x]\n---\n\n")
    );
}

#[test]
fn a_broken_note_is_named_with_its_cause() {
    for (bytes, flaw, cause) in [
        (
            &b"---\ntitle: a\n"[..],
            Flaw::MalformedFrontmatter,
            "no closing",
        ),
        (
            b"---\nid: a\ntitle: a: b\n---\n",
            Flaw::MalformedFrontmatter,
            "line 3",
        ),
        (
            b"---\nschemaVersion: 2\n---\n",
            Flaw::UnsupportedSchema,
            "is 2",
        ),
        (b"---\ntags: {a: b}\n---\n", Flaw::InvalidMetadata, "`tags`"),
        (
            b"---\narchived: maybe\n---\n",
            Flaw::InvalidMetadata,
            "`archived`",
        ),
        (b"one\ncaf\xe9", Flaw::InvalidEncoding, "line 2"),
        (b"\x89PNG\0\0", Flaw::Binary, "not text"),
        (b"\xef\xbb\xbf \r\n", Flaw::Empty, "empty"),
        (&[b'a'; LARGEST + 1], Flaw::Oversized, "256 KiB"),
    ] {
        let warning = read(bytes).unwrap_err();
        assert!(
            warning.flaw == flaw && warning.cause.contains(cause),
            "{warning}"
        );
        assert!(warning.to_string().starts_with(".agents/memory/a.md "));
    }
}

#[test]
fn what_could_not_be_read_back_is_not_written() {
    for (title, body) in [
        (" ", "a"),
        ("a\nb", "a"),
        (&"界".repeat(67), "a"),
        ("a", "\0"),
        ("a", &"a".repeat(LARGEST)),
    ] {
        assert!(
            Note::blank(ID, title)
                .written(change(title, body), "", new_year())
                .is_err()
        );
    }
}

#[test]
fn links_go_by_id_title_or_file_and_never_guess() {
    let body = format!(
        "[[{ID}]] [[café 部署|again]] [x](./sub/Other%20one.md#top) [[Twin]] [[Gone]] `[[Code]]` [y](https://a.test/b.md)"
    );
    let files = [
        ("hub.md", &*body),
        ("a.md", CLEAN),
        ("sub/other one.md", "[[hub]]"),
        ("t1.md", "# Twin"),
        ("t2.md", "# twin"),
    ];
    let notes = files.map(|(path, text)| Note::read(path, text.as_bytes()).unwrap());
    let (links, warnings) = Web::of(&notes.each_ref()).links(&notes.each_ref());
    assert_eq!(
        links[0],
        Links {
            outbound: vec![1, 2],
            inbound: vec![2],
            broken: vec!["Twin".into(), "Gone".into()]
        }
    );
    assert_eq!(
        (&links[1].inbound[..], warnings.len(), warnings[0].flaw),
        (&[0][..], 1, Flaw::AmbiguousLink)
    );
}

proptest! {
    #![proptest_config(flightdeck_mangling::seeded())]

    #[test]
    fn whatever_is_written_reads_back(title in "[^\\p{C}\\s](\\PC{0,20}[^\\p{C}\\s])?", body in "(---\n|[a-z]: |\n|\\PC){0,30}") {
        let note = read(Note::blank(ID, &title).written(change(&title, &body), "", new_year()).unwrap()).unwrap();
        prop_assert!(note.has(&change(&title, &body)), "{note:?}");
    }

    #[test]
    fn no_file_makes_it_panic(text in "(---\n|title: |createdAt: |tags: |[-\\[\\]{}&*#9\n]|\\PC){0,40}") {
        let _ = read(format!("---\n{text}\n---\n{text}"));
    }
}

#[test]
fn a_write_leaves_other_keys_and_an_odd_date_as_they_were_typed() {
    let typed = "createdAt: 05.01.2024\nversion: 1.10 # pinned\n";
    let note = Note::read(
        "a.md",
        format!("---\ntitle: A\n{typed}---\nText").as_bytes(),
    )
    .unwrap();
    let file = note
        .written(
            NoteChange {
                archived: Some(true),
                ..NoteChange::default()
            },
            "id",
            Default::default(),
        )
        .unwrap();
    assert!(
        typed.lines().all(|line| file.contains(line)) && file.matches("createdAt").count() == 1,
        "{file}"
    );
}

#[test]
fn a_path_in_a_link_starts_at_the_linking_note() {
    let files = [
        ("sub/y.md", "[x](x.md) [out](../../README.md)"),
        ("oth/x.md", "A"),
        ("sub/x.md", "B"),
        ("README.md", "C"),
    ];
    let notes = files.map(|(path, text)| Note::read(path, text.as_bytes()).unwrap());
    let links = Web::of(&notes.each_ref())
        .links(&notes.each_ref())
        .0
        .remove(0);
    assert_eq!(
        (links.outbound, links.broken),
        (vec![2], vec!["../../README.md".to_owned()])
    );
}
