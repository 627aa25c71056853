//! Installs this very program on an SSH host, and starts it there as a worker.

use std::path::Path;
use std::time::Duration;

use flightdeck_adapters::host::{Environment, Exec, platform};
use flightdeck_domain::host::HostKind;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, HostId, Problem, boxed, headline, host};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result, input, internal};
use tokio::io::AsyncReadExt;

use super::worker::enrol;
use super::{host_row, trouble_with};
use crate::Core;
use crate::node::peer_url;
use crate::project::check_path;

const PART: u64 = 8 << 20;
const JOINING: Duration = Duration::from_secs(20);

/// One that ran there before has lost its token, and so has ended. The new token goes by the environment, and the worker keeps it.
const START: &str = r#"mv -f flightdeck.new flightdeck && chmod 700 flightdeck || exit
detach=$(command -v setsid) || detach=nohup
"$detach" "$PWD/flightdeck" --data-dir "$PWD/data" worker "$@" </dev/null >worker.log 2>&1 &"#;

input! {
    /// A worker to install over SSH.
    pub struct InstallWorkerInput {
        /// The SSH host.
        pub host: String,
        /// The worker's own name.
        pub name: String,
        /// The folders there that it keeps to.
        pub roots: Vec<String>,
        /// How many turns it runs at once.
        pub capacity: Option<u32>,
        /// Where that machine reaches the server. The default is the `peer_url` setting.
        pub url: Option<String>,
    }
}

/// The reply is the worker, once it has connected.
#[boxed]
pub async fn install_worker(
    core: &Core,
    caller: &Caller,
    input: InstallWorkerInput,
) -> Result<Done<HostId>> {
    let origin = caller.origin(Scope::Admin, "installWorker", &input)?;
    let row = host_row(core, &input.host).await?;
    let facts = row.require_usable()?;
    host::check_name(&input.name)?;
    input
        .roots
        .iter()
        .try_for_each(|root| check_path("root", root))?;
    if row.kind != HostKind::Ssh || input.roots.is_empty() {
        return Err(Problem::invalid(
            "it takes an SSH host, and at least one root",
            "`flightdeck host list` shows the hosts.",
        ));
    }
    if facts.platform != platform() {
        let message = format!(
            "{} is {}, and this program is for {}",
            row.name,
            facts.platform,
            platform()
        );
        return Err(Problem::new(
            Code::HostFailed,
            message,
            "install Flightdeck there, and run `flightdeck worker`.",
        ));
    }
    let machine = core.hosts.get(&row.id());
    let folder = Path::new(&facts.folder).join("workers").join(&input.name);
    let shell = async |script: &str, args: Vec<String>, environment, stdin| {
        let args = ["-c", script, "sh"]
            .into_iter()
            .map(Into::into)
            .chain(args.into_iter().map(Into::into))
            .collect();
        let exec = Exec {
            args,
            stdin,
            timeout: Duration::from_secs(600),
            ..Exec::new("sh", &folder, environment)
        };
        let output = machine.exec(exec).await?;
        let said = headline(&String::from_utf8_lossy(&output.stderr), 300);
        let failed = Problem::new(
            Code::HostFailed,
            format!("on {}: {said}", row.name),
            "check its free disk space.",
        );
        if output.code == Some(0) {
            Ok(())
        } else {
            Err(failed)
        }
    };
    machine.write(&folder.join("flightdeck.new"), b"").await?;
    let mut program = tokio::fs::File::open(&core.settings.program)
        .await
        .map_err(internal)?;
    loop {
        let mut part = Vec::new();
        match (&mut program)
            .take(PART)
            .read_to_end(&mut part)
            .await
            .map_err(internal)?
        {
            0 => break,
            _ => {
                shell(
                    "cat >> flightdeck.new",
                    Vec::new(),
                    Environment::default(),
                    part,
                )
                .await?
            }
        }
    }

    let (done, Some(secret)) = enrol(&core.log, origin.clone(), input.name.clone()).await? else {
        return Ok(enrol(&core.log, origin, input.name).await?.0);
    };
    let mut args = vec![format!("--name={}", input.name)];
    args.extend(
        input
            .roots
            .iter()
            .map(|root| format!("--root={root}"))
            .chain(input.capacity.map(|it| format!("--capacity={it}"))),
    );
    let url = input.url.unwrap_or_else(|| peer_url(&core.settings));
    let environment = Environment::default()
        .with("FLIGHTDECK_URL", &url)
        .with("FLIGHTDECK_TOKEN", secret);
    let worker = host_row(core, done.reply.as_str()).await?;
    let joined = tokio::time::timeout(JOINING, async {
        for (must_answer, starts) in [(false, true), (true, false)] {
            while trouble_with(&core.hosts, &worker).await.is_none() != must_answer {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            if starts {
                shell(START, args.clone(), environment.clone(), Vec::new()).await?;
            }
        }
        Result::Ok(())
    });
    if let Ok(joined) = joined.await {
        return joined.map(|()| done);
    }
    let log = machine
        .read(&folder.join("worker.log"))
        .await?
        .unwrap_or_default();
    let message = format!(
        "the worker has not connected: {}",
        headline(&String::from_utf8_lossy(&log), 400)
    );
    Err(Problem::new(
        Code::HostFailed,
        message,
        format!("if that machine cannot reach {url}, give `--url`."),
    ))
}
