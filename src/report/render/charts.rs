//! Inline SVG. Colours and fonts come from the page's style.

use std::fmt::{self, Formatter};

use super::escape::{Linked, Text};
use crate::report::document::{Histogram, Point, Scatter};
use crate::report::figures::{amount, line, number};

/// Maps values from `low` to `high` onto positions from `start` to `end`.
#[derive(Clone, Copy)]
struct Scale {
    low: f64,
    high: f64,
    start: f64,
    end: f64,
}

impl Scale {
    fn at(self, value: f64) -> f64 {
        let share =
            if self.high > self.low { (value - self.low) / (self.high - self.low) } else { 0.5 };
        self.start + share * (self.end - self.start)
    }

    /// A scale from zero to the first round number that holds all the values, and its ticks.
    fn from_zero(values: impl Iterator<Item = f64>, start: f64, end: f64) -> (Self, Vec<f64>) {
        let most = Some(values.fold(0.0, f64::max)).filter(|most| *most > 0.0).unwrap_or(1.0);
        let power = 10_f64.powf((most / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|it| it * power)
            .into_iter()
            .find(|step| 5.0 * step >= most)
            .unwrap_or(10.0 * power);
        let steps = (most / step - 1e-9).ceil() as u32;
        let ticks = (0..=steps).map(|tick| f64::from(tick) * step).collect();
        (Self { low: 0.0, high: f64::from(steps) * step, start, end }, ticks)
    }
}

fn rule(f: &mut Formatter<'_>, class: &str, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) -> fmt::Result {
    write!(f, r#"<path class="{class}" d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}"/>"#)
}

fn block(
    f: &mut Formatter<'_>,
    class: &str,
    [x, y]: [f64; 2],
    [width, height]: [f64; 2],
) -> fmt::Result {
    write!(
        f,
        r#"<rect class="{class}" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}"/>"#
    )
}

fn label(f: &mut Formatter<'_>, class: &str, [x, y]: [f64; 2], text: &str) -> fmt::Result {
    write!(f, r#"<text class="{class}" x="{x:.1}" y="{y:.1}">{}</text>"#, Text(text))
}

/// A difference and its interval, with zero in the middle.
pub fn interval(
    f: &mut Formatter<'_>,
    [low, point, high]: [f64; 3],
    margin: Option<f64>,
    reach: f64,
) -> fmt::Result {
    let x = Scale { low: -reach, high: reach, start: 6.0, end: 124.0 };
    f.write_str(r#"<svg class="interval" viewBox="0 0 130 24" aria-hidden="true">"#)?;
    if let Some(margin) = margin {
        block(f, "margin", [x.at(-margin), 2.0], [x.at(margin) - x.at(-margin), 20.0])?;
    }
    rule(f, "axis", [x.at(0.0), 0.0], [x.at(0.0), 24.0])?;
    rule(f, "range", [x.at(low), 12.0], [x.at(high), 12.0])?;
    write!(f, r#"<circle cx="{:.1}" cy="12" r="3.5"/></svg>"#, x.at(point))
}

/// Across, everything is placed in percent, so that the chart fits any width and its text keeps its size.
pub fn scatter(
    f: &mut Formatter<'_>,
    Scatter { x: across, y: up, points, yardstick }: &Scatter,
) -> fmt::Result {
    let heights =
        points.iter().flat_map(|point| point.interval.map_or([point.y; 2], <[f64; 2]>::from));
    let (x, x_ticks) = Scale::from_zero(points.iter().map(|point| point.x), 0.0, 100.0);
    let (y, y_ticks) =
        Scale::from_zero(heights.chain(yardstick.iter().map(|(_, height)| *height)), 250.0, 34.0);
    let line_of = |class: &str, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2]| {
        format!(r#"<line class="{class}" x1="{x1:.1}%" y1="{y1:.1}" x2="{x2:.1}%" y2="{y2:.1}"/>"#)
    };
    let text_of = |class: &str, [x, y]: [f64; 2], dx: i8, text: &str| {
        format!(r#"<text class="{class}" x="{x:.1}%" y="{y:.1}" dx="{dx}">{}</text>"#, Text(text))
    };
    let level = |class, height: f64| line_of(class, [0.0, y.at(height)], [100.0, y.at(height)]);
    let name = format!("{} against {}", up.label, across.label);
    write!(f, r#"<svg class="plot" height="300" role="group" aria-label="{}">"#, Text(&name))?;
    for tick in y_ticks {
        let value = amount(tick, up.unit).replace(".0%", "%");
        f.write_str(&level(if tick == 0.0 { "axis" } else { "grid" }, tick))?;
        f.write_str(&text_of("end", [0.0, y.at(tick) + 4.0], -8, &value))?;
    }
    for tick in x_ticks {
        f.write_str(&text_of(
            "middle",
            [x.at(tick), y.start + 18.0],
            0,
            &amount(tick, across.unit),
        ))?;
    }
    f.write_str(&text_of("name", [0.0, 14.0], -44, &up.label))?;
    f.write_str(&text_of("name end", [100.0, y.start + 42.0], 0, &across.label))?;
    if let Some((name, height)) = yardstick {
        f.write_str(&level("limit", *height))?;
        f.write_str(&text_of("limit", [0.0, y.at(*height) - 6.0], 4, name))?;
    }
    let mut taken: Vec<[f64; 2]> = Vec::new();
    for Point { label: name, x: cost, y: error, interval, link } in points {
        let [cx, cy] = [x.at(*cost), y.at(*error)];
        if let Some((low, high)) = interval {
            f.write_str(&line_of("range", [cx, y.at(*low)], [cx, y.at(*high)]))?;
        }
        let mut place = [cx, cy - 4.0];
        while taken.iter().any(|[x, y]| (x - cx).abs() < 40.0 && (y - place[1]).abs() < 14.0) {
            place[1] += if cy > 140.0 { -7.0 } else { 7.0 };
        }
        taken.push(place);
        let (class, dx) = if cx > 60.0 { ("name end", -10) } else { ("name", 10) };
        let name = text_of(class, place, dx, &line(name, 24));
        let point = format!(r#"<circle cx="{cx:.1}%" cy="{cy:.1}" r="5"/>{name}"#);
        write!(f, "{}", Linked(link.as_deref(), point))?;
    }
    f.write_str("</svg>")
}

pub fn histogram(
    f: &mut Formatter<'_>,
    Histogram { bars, claim, limit, caption, .. }: &Histogram,
) -> fmt::Result {
    const FLOOR: f64 = 120.0;
    let edges = || bars.iter().flat_map(|[low, high, _]| [*low, *high]).chain(*claim).chain(*limit);
    let (low, high) =
        (edges().fold(f64::INFINITY, f64::min), edges().fold(f64::NEG_INFINITY, f64::max));
    let x = Scale { low, high, start: 8.0, end: 292.0 };
    let y = Scale {
        low: 0.0,
        high: bars.iter().map(|bar| bar[2]).fold(0.0, f64::max),
        start: FLOOR,
        end: 40.0,
    };
    write!(f, r#"<svg viewBox="0 0 300 140" role="img" aria-label="{}">"#, Text(caption))?;
    for &[from, to, draws] in bars {
        let class =
            if claim.is_some_and(|claim| from.midpoint(to) >= claim) { "met" } else { "unmet" };
        let width = if to > from { (x.at(to) - x.at(from)) * 0.9 } else { 8.0 };
        block(
            f,
            class,
            [x.at(from.midpoint(to)) - width / 2.0, y.at(draws)],
            [width, FLOOR - y.at(draws)],
        )?;
    }
    rule(f, "axis", [0.0, FLOOR], [300.0, FLOOR])?;
    for (name, value, top) in [("claim", claim, 4.0), ("limit", limit, 20.0)] {
        let Some(value) = value else { continue };
        let (side, gap) = if x.at(*value) > 150.0 { ("end", -5.0) } else { ("start", 5.0) };
        rule(f, name, [x.at(*value), top], [x.at(*value), FLOOR])?;
        label(
            f,
            &format!("{name} {side}"),
            [x.at(*value) + gap, top + 9.0],
            &format!("{name} {}", number(*value)),
        )?;
    }
    label(f, "start", [0.0, FLOOR + 15.0], &number(low))?;
    label(f, "end", [300.0, FLOOR + 15.0], &number(high))?;
    f.write_str("</svg>")
}
