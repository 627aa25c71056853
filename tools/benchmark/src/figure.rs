//! Timings, and the lines that report them.

use std::fmt;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Timings(Vec<Duration>);

impl Timings {
    pub fn add(&mut self, timing: Duration) {
        self.0.push(timing);
    }

    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let value = work.await;
        self.add(began.elapsed());
        value
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn percentile(&mut self, percent: usize) -> Figure {
        self.0.sort();
        self.0
            .get(self.0.len() * percent / 100)
            .map_or(Figure(f64::NAN, "ms"), |timing| Figure::time(*timing))
    }

    pub fn median(&mut self) -> Figure {
        self.percentile(50)
    }
}

/// A number and its unit.
#[derive(Clone, Copy)]
pub struct Figure(pub f64, pub &'static str);

impl Figure {
    pub fn time(time: Duration) -> Self {
        Self(time.as_secs_f64() * 1e3, "ms")
    }

    pub fn rate(count: usize, time: Duration) -> Self {
        Self(count as f64 / time.as_secs_f64(), "a second")
    }

    pub fn megabytes(bytes: i64) -> Self {
        Self(bytes as f64 / 1e6, "MB")
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0.fract() == 0.0 {
            0
        } else {
            (2.0 - self.0.abs().log10().floor()).clamp(0.0, 3.0) as usize
        };
        f.pad(&format!("{:.decimals$} {}", self.0, self.1))
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is only for information.
    None,
}

impl Target {
    fn judge(self, value: f64, unit: &str) -> String {
        let (bound, limit, is_met) = match self {
            Self::AtMost(limit) => ("at most", limit, value <= limit),
            Self::AtLeast(limit) => ("at least", limit, value >= limit),
            Self::None => return String::new(),
        };
        format!(
            "{}: {bound} {limit}{unit}",
            if is_met { "met" } else { "MISSED" }
        )
    }
}

/// `target` bounds the ratio of `figure` to the baseline.
pub fn compare(work: &str, figure: Figure, (baseline, base): (&str, Figure), target: Target) {
    let ratio = figure.0 / base.0;
    line(
        work,
        figure,
        &format!("{ratio:.2}x {baseline} ({base})"),
        &target.judge(ratio, "x"),
    );
}

pub fn report(work: &str, figure: Figure, target: Target) {
    line(
        work,
        figure,
        "",
        &target.judge(figure.0, &format!(" {}", figure.1)),
    );
}

fn line(work: &str, figure: Figure, baseline: &str, verdict: &str) {
    println!(
        "{}",
        format!("{work:<48}{figure:>16}  {baseline:<56}{verdict}").trim_end()
    );
}
