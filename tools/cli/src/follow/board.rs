//! Progress on stderr: a live line for each attempt on a terminal, and elsewhere a plain line for each change.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::Utc;
use console::{Alignment, pad_str};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::reply::Attempt;
use crate::terminal::{self, LIVE_LINES, paint};
use crate::view;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// A talkative agent gets a plain line this often at most, unless its status changes.
const QUIET_SPELL: Duration = Duration::from_secs(5);
const LONGEST_STATE: usize = "provisioning".len();
const AGENT_WIDTH: usize = 24;

#[derive(Default)]
pub struct Board {
    bars: Vec<ProgressBar>,
    /// The last plain line for each attempt.
    told: HashMap<String, Told>,
    is_only_live: bool,
}

struct Told {
    state: String,
    detail: String,
    at: Instant,
}

impl Board {
    pub fn only_live() -> Self {
        Self {
            is_only_live: true,
            ..Self::default()
        }
    }

    pub fn is_live(&self) -> bool {
        !LIVE_LINES.is_hidden()
    }

    pub fn show(&mut self, attempts: &[Attempt]) {
        if self.is_live() {
            self.draw(attempts)
        } else {
            self.tell(attempts)
        }
    }

    pub fn hide(&mut self) {
        for bar in self.bars.drain(..) {
            bar.finish_and_clear();
            LIVE_LINES.remove(&bar);
        }
    }

    /// After Ctrl-C, whose echo has moved the cursor, clearing would miss a line.
    pub fn leave_on_screen(self) {
        LIVE_LINES.set_draw_target(ProgressDrawTarget::hidden());
    }

    pub fn finish(mut self, attempts: &[Attempt]) {
        self.hide();
        if !self.is_live() {
            self.tell(attempts);
        }
    }

    fn draw(&mut self, attempts: &[Attempt]) {
        self.bars.resize_with(attempts.len(), || {
            let style = ProgressStyle::with_template("{wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            LIVE_LINES.add(
                ProgressBar::no_length()
                    .with_style(style)
                    .with_finish(ProgressFinish::AndClear),
            )
        });
        let frame = SPINNER[Utc::now().timestamp_subsec_millis() as usize / 100 % SPINNER.len()];
        let agents: Vec<_> = attempts
            .iter()
            .map(|attempt| attempt.agent.headline(AGENT_WIDTH))
            .collect();
        let width = agents
            .iter()
            .map(|agent| console::measure_text_width(agent))
            .max()
            .unwrap_or(0);
        for ((bar, attempt), agent) in self.bars.iter().zip(attempts).zip(&agents) {
            let line = format!(
                "{} {}  {}  {:>6}  {}  {}",
                paint::busy(if attempt.settled { ' ' } else { frame }),
                paint::strong(&attempt.short_id),
                pad_str(
                    &view::attempt::state(attempt),
                    LONGEST_STATE,
                    Alignment::Left,
                    None
                ),
                view::attempt::time_taken(attempt),
                pad_str(agent, width, Alignment::Left, None),
                detail(attempt),
            );
            bar.set_message(terminal::for_stderr(&line).into_owned());
        }
    }

    fn tell(&mut self, attempts: &[Attempt]) {
        for attempt in attempts.iter().filter(|_| !self.is_only_live) {
            let now = Told {
                state: view::attempt::state(attempt),
                detail: detail(attempt),
                at: Instant::now(),
            };
            let is_news = self.told.get(&attempt.id).is_none_or(|last| {
                last.state != now.state
                    || (last.detail != now.detail && last.at.elapsed() > QUIET_SPELL)
            });
            if is_news {
                let agent = attempt.agent.headline(AGENT_WIDTH);
                terminal::note(
                    format!(
                        "{}  {}  {agent}  {}",
                        attempt.short_id, now.state, now.detail
                    )
                    .trim_end(),
                );
                self.told.insert(attempt.id.clone(), now);
            }
        }
    }
}

fn detail(attempt: &Attempt) -> String {
    match (&attempt.failure, &attempt.activity) {
        (Some(failure), _) => failure.message.headline(200),
        _ if attempt.has_result() => {
            format!(
                "{}  {}",
                view::attempt::changes(attempt),
                view::evidence::in_brief(attempt)
            )
        }
        (_, Some(activity)) if !attempt.settled => paint::faint(activity.headline(200)),
        _ => String::new(),
    }
}
