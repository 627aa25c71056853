use std::os::unix::fs::symlink;

use super::*;

/// The words of each part that acts, in a folder with a link to outside and a file that is named like a flag.
async fn acting(line: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path();
    for name in ["src/a.rs", "src/b.rs", "odd/--pre=x", "bare/HEAD"] {
        std::fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
        std::fs::write(top.join(name), "").unwrap();
    }
    symlink("/etc", top.join("out")).unwrap();
    let runs = crate::runner::LocalRuns::new(top.join("runs"), "flightdeck".into());
    let host = crate::host::LocalHost::new(std::sync::Arc::new(runs), Default::default());
    let said = |part: &Part| Vec::from_iter(part.words.iter().map(Text::inline)).join(" ");
    Some(
        Vec::from_iter(
            parts_that_act(&host, top, "".as_ref(), line)
                .await?
                .iter()
                .map(said),
        )
        .join("; "),
    )
}

#[tokio::test]
async fn looking_around_inside_the_folder_is_no_act() {
    for line in [
        "ls -la && pwd",
        "cat src/a.rs | head -n 20",
        r#"grep -rn "/api/ users$" --include='*.rs' . 2>/dev/null | sort | uniq -c"#,
        "rg --files -g '*.rs'; wc -l src/*.rs",
        "sed -n '1,40p' src/a.rs",
        "find . -name '*.rs' -not -path '*/target/*'",
        "git --no-pager diff HEAD~1 -- src; git log --oneline -5\ngit status --short # now",
        "cd src && cat a.rs",
        "test -f src/a.rs && sed -n '/fn main/,/^}/p' src/a.rs; git -C . stash list; command -v node",
    ] {
        assert_eq!(acting(line).await.as_deref(), Some(""), "{line}");
    }
}

#[tokio::test]
async fn whatever_writes_runs_or_reads_outside_is_never_taken_for_a_look() {
    for line in [
        "cat /etc/passwd",
        "cat ../x",
        "cat out/passwd",
        "cat ou*/passwd",
        "ls o*",
        "cat ~/.netrc",
        "cat $HOME/.netrc",
        "cat {..,a}/x",
        "cd out; ls",
        "cd; ls",
        "grep -R x .",
        "grep -e x /etc/passwd",
        "rg --pre sh x",
        "cd odd; rg x *",
        "sort -o a b",
        "sort --out=a b",
        "uniq a b",
        "sed -n '1e id' a",
        "sed -i s/a/b/ a",
        "sed -n '/a/w b/p' a",
        "git -C .. status",
        "git config user.name x",
        "find . -delete",
        "git diff --output=a",
        "git -c core.pager=x log",
        "git branch -D a",
        "cd bare && git status",
        "ls > a",
        "ls 2>/dev/null /etc",
        "ls & ls",
        "ls `id`",
        "ls $(touch a)",
        "cat <(id)",
        "echo ${a:=b}",
        "echo $((a))",
        "X=1 ls",
        "PATH=.; ls",
        "./ls",
        "ls\\\nx",
        "ls\r-a",
        "ls() { id; }; ls",
        "cat <<E\n$(id)\nE",
        "cat <<'E'\nE x\necho '\nE\nid\n'",
    ] {
        assert_ne!(acting(line).await.as_deref(), Some(""), "{line}");
    }
}

#[tokio::test]
async fn each_part_of_a_line_is_told_apart() {
    let commit = "git add -A && git commit -m \"$(cat <<'EOF'\nFix it\n\n(well)\nEOF\n)\"";
    assert_eq!(acting(commit).await.unwrap(), "git add -A; git commit -m");
    assert_eq!(
        acting("CI=1 npm test 2>&1 | tail -5; 'r'm \"a b\"")
            .await
            .unwrap(),
        "CI=1 npm test; rm a b"
    );
    assert_eq!(
        acting("git commit -m \"$(curl x)\"").await.unwrap(),
        "curl x; git commit -m"
    );
}
