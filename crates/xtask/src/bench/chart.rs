//! A bar chart of the median times, as SVG.
//!
//! It has no background, and only middle tones, which show on a light page and on a dark one.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

use super::{
    contender::Contender,
    results::{Phase, Results},
    workload::Workload,
};

const NAMES_WIDTH: usize = 80;
const COLUMN_WIDTH: usize = 240;
const LONGEST_BAR: f64 = 170.0;
const LINE: usize = 20;
const GREY: &str = "#747d89";
const BLUE: &str = "#2f81f7";

/// Each of `links` has the words for a link to the cluster, and the times that were taken over it.
pub fn write(path: &Path, links: &[(&str, &Results)]) -> Result<()> {
    let svg = draw(links)?;
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, svg))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn draw(links: &[(&str, &Results)]) -> Result<String> {
    let mut canvas = Canvas::default();
    for (link, results) in links {
        let rows = Vec::from_iter(results.rows());
        for group in rows.chunk_by(|one, next| one.0 == next.0) {
            canvas.panel(link, group, results);
        }
    }
    let Canvas { elements, y } = canvas;
    ensure!(y > 0, "the chart needs times from up-down or distance");
    let width = NAMES_WIDTH + Phase::ALL.len() * COLUMN_WIDTH;
    Ok(format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{y}' \
         viewBox='0 0 {width} {y}' role='img' font-family='sans-serif' font-size='13' fill='{GREY}'>\n\
         <title>Median seconds for Windlass and its peers. Shorter is faster.</title>\n\
         {elements}</svg>\n"
    ))
}

#[derive(Default)]
struct Canvas {
    elements: String,
    /// The baseline of the current line.
    y: usize,
}

impl Canvas {
    /// One workload, with a line for each contender and a column for each phase, all on one scale.
    fn panel(&mut self, link: &str, rows: &[(Workload, Contender)], results: &Results) {
        let Some(&(workload, _)) = rows.first() else {
            return;
        };
        let seconds = |contender: Contender| {
            let times = Phase::ALL.map(|phase| results.median((workload, contender, phase)));
            times.map(|time| time.map(|it| it.as_secs_f64()))
        };
        let all = rows.iter().flat_map(|row| seconds(row.1)).flatten();
        let longest = all.fold(f64::EPSILON, f64::max);
        let left = |column: usize| NAMES_WIDTH + column * COLUMN_WIDTH;

        self.y += LINE;
        self.text(0, "bold", &format!("{}, {link}", describe(workload)));
        self.y += LINE;
        for (column, phase) in Phase::ALL.into_iter().enumerate() {
            self.text(left(column), "normal", &phase.to_string().replace('`', ""));
        }
        for &(_, contender) in rows {
            let (colour, weight) = match contender {
                Contender::Windlass => (BLUE, "bold"),
                _ => (GREY, "normal"),
            };
            self.y += LINE;
            self.text(0, weight, &contender.to_string());
            for (column, time) in seconds(contender).into_iter().enumerate() {
                let Some(time) = time else { continue };
                let (x, top) = (left(column), self.y - 12);
                let width = (time / longest * LONGEST_BAR).ceil() as usize;
                self.elements += &format!(
                    "<rect x='{x}' y='{top}' width='{width}' height='14' fill='{colour}'/>\n"
                );
                self.text(x + width + 6, weight, &format!("{time:.2} s"));
            }
        }
        self.y += LINE;
    }

    fn text(&mut self, x: usize, weight: &str, text: &str) {
        let y = self.y;
        self.elements += &format!("<text x='{x}' y='{y}' font-weight='{weight}'>{text}</text>\n");
    }
}

fn describe(workload: Workload) -> &'static str {
    match workload {
        Workload::Chain => "A chain of 10 apps",
        Workload::Wide => "100 apps",
        Workload::Wide1000 => "1,000 apps",
        Workload::WarmUp => "The warm-up",
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_what_was_measured_gets_a_bar_and_bars_are_to_scale() {
        let mut results = Results::default();
        assert!(draw(&[("on loopback", &results)]).is_err());
        for (contender, seconds) in [(Contender::Windlass, 1), (Contender::Helm, 2)] {
            let measure = (Workload::Wide, contender, Phase::Down);
            results.record(measure, Duration::from_secs(seconds));
        }
        let svg = draw(&[("on loopback", &results)]).unwrap();
        assert_eq!(svg.matches("<rect").count(), 2);
        for part in [
            "100 apps, on loopback",
            "width='85'",
            "width='170'",
            "2.00 s",
        ] {
            assert!(svg.contains(part), "{part} is not in {svg}");
        }
    }
}
