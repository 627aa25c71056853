//! Each of the usual test runners, for real and with no set-up: it names a test that a result fixes, one that it
//! breaks, and one that is skipped.

use std::path::Path;

use super::*;
use crate::component;
use crate::fixture::safe_path;

/// In each project, `one` expects the word "fixed" of the code and `two` the word "whole". The base has only the second.
async fn assert_reads(check: &str, files: &[(&str, &str)], code: &str, [fixed, broken]: [&str; 2]) {
    let runners = component::runners();
    let packages = component::node_modules();
    let deck = Deck::new();
    std::fs::create_dir(deck.path("bin")).unwrap();
    // The other programs in that folder are agents.
    for name in ["jest", "vitest"] {
        std::os::unix::fs::symlink(
            packages.join(".bin").join(name),
            deck.path("bin").join(name),
        )
        .unwrap();
    }
    let npm = component::node().with_file_name("npm");
    std::os::unix::fs::symlink(npm, deck.path("bin/npm")).unwrap();
    let rust = Path::new(env!("CARGO")).parent().unwrap();
    let path = format!(
        "{}:{}:{}:{}",
        deck.path("bin").display(),
        rust.display(),
        runners.display(),
        safe_path()
    );
    // Go builds its standard library anew for each empty cache.
    let go_cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go");
    let deck = deck
        .with("PATH", &path)
        .with("GOCACHE", go_cache.to_str().unwrap())
        .with("npm_config_update_notifier", "false");
    let deck = deck.started().await;
    files
        .iter()
        .for_each(|(name, content)| deck.repo.commit(name, content));

    let attempt = run(
        &deck,
        &format!("sed -i s/whole/fixed/ {code}"),
        &["--check", check],
    )
    .await;
    let output = deck
        .cli(&["check", id(&attempt), "--last", "--full"])
        .await
        .stdout;
    assert_eq!(
        verdicts(&attempt),
        [format!("BROKEN {broken}"), format!("FIXED {fixed}")],
        "{output}"
    );
    let counts = &attempt["checks"]["run"]["results"][0]["tests"];
    assert_eq!(
        *counts,
        json!({ "passed": 1, "failed": 1, "skipped": 1 }),
        "{output}"
    );
}

const PYTHON: (&str, &str) = ("app.py", "WORD = 'whole'\n");

#[tokio::test]
async fn pytest_behind_make_and_told_to_stop_at_the_first_failure() {
    let tests = "import app, pytest\ndef test_one(): assert app.WORD == 'fixed'\ndef test_two(): assert app.WORD == 'whole'\n\
        @pytest.mark.skip\ndef test_three(): pass\n";
    let files = [
        PYTHON,
        ("test_app.py", tests),
        ("Makefile", "test:\n\tpytest -q\n"),
        ("pytest.ini", "[pytest]\naddopts = -x\n"),
    ];
    assert_reads(
        "make test",
        &files,
        "app.py",
        ["test_app::test_one", "test_app::test_two"],
    )
    .await;
}

#[tokio::test]
async fn unittest() {
    let tests = "import app, unittest\nclass A(unittest.TestCase):\n def test_one(self): assert app.WORD == 'fixed'\n \
        def test_two(self):\n  with self.subTest(1): assert app.WORD == 'whole'\n @unittest.skip('later')\n def test_three(self): pass\n";
    let names = ["test_app.A.test_one", "test_app.A.test_two"];
    assert_reads(
        "python3 -m unittest",
        &[PYTHON, ("test_app.py", tests)],
        "app.py",
        names,
    )
    .await;
}

async fn assert_reads_javascript(runner: &str, imports: &str, file: &str) {
    let tests = format!(
        "{imports}\ndescribe('app', () => {{\n  const is = (wanted) => () => {{ if (word !== wanted) throw Error(word) }};\n  \
         it('one', is('fixed'));\n  it('two', is('whole'));\n  it.skip('three', is(''));\n}});\n"
    );
    let package = json!({ "scripts": { "test": runner } }).to_string();
    let files = [
        ("app.js", "module.exports = 'whole';\n"),
        ("app.test.js", &tests),
        ("package.json", &package),
    ];
    assert_reads(
        "npm test",
        &files,
        "app.js",
        [&format!("{file}one"), &format!("{file}two")],
    )
    .await;
}

#[tokio::test]
async fn node_test_behind_npm_with_either_reporter() {
    let imports = "const { describe, it } = require('node:test'), word = require('./app');";
    assert_reads_javascript("node --test", imports, "app > ").await;
    assert_reads_javascript("node --test --test-reporter=spec", imports, "app > ").await;
}

#[tokio::test]
async fn jest_behind_npm() {
    assert_reads_javascript(
        "jest",
        "const word = require('./app');",
        "app.test.js > app ",
    )
    .await;
}

#[tokio::test]
async fn vitest_behind_npm() {
    assert_reads_javascript(
        "vitest run --globals",
        "import word from './app';",
        "app.test.js > app ",
    )
    .await;
}

const RUST: [(&str, &str); 2] = [
    (
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[lib]\ndoctest = false\n",
    ),
    (
        "src/lib.rs",
        "pub const WORD: &str = \"whole\";\n#[test]\nfn one() { assert!(WORD.starts_with('f')) }\n\
         #[test]\nfn two() { assert!(WORD.starts_with('w')) }\n#[test]\n#[ignore]\nfn three() {}\n",
    ),
];

#[tokio::test]
async fn cargo_test_even_when_quiet() {
    assert_reads("cargo test -q", &RUST, "src/lib.rs", ["app one", "app two"]).await;
}

#[tokio::test]
async fn nextest() {
    assert_reads(
        "cargo nextest run",
        &RUST,
        "src/lib.rs",
        ["app one", "app two"],
    )
    .await;
}

#[tokio::test]
async fn go_test() {
    let tests = "package app\nimport \"testing\"\nfunc TestOne(t *testing.T) { if Word != \"fixed\" { t.Fail() } }\n\
        func TestTwo(t *testing.T) { if Word != \"whole\" { t.Fail() } }\nfunc TestThree(t *testing.T) { t.Skip() }\n";
    let files = [
        ("go.mod", "module app\n"),
        ("app.go", "package app\nvar Word = \"whole\"\n"),
        ("app_test.go", tests),
    ];
    assert_reads(
        "go test -vet=off ./...",
        &files,
        "app.go",
        ["app TestOne", "app TestTwo"],
    )
    .await;
}
