//! Selects the plots of a report's timeline, and draws each as SVG.

use anyhow::Result;
use plotters::prelude::{ChartBuilder, Color, IntoDrawingArea, LineSeries, RGBColor, Rectangle, SVGBackend, Text};

use super::model::Report;
use super::timeline::TimelinePoint;

const SIZE_PIXELS: (u32, u32) = (550, 220);
/// Blue and orange, which are distinct with any colour vision.
const PRIMARY_COLOR: RGBColor = RGBColor(0, 94, 168);
const SECONDARY_COLOR: RGBColor = RGBColor(196, 88, 0);
const GRID_COLOR: RGBColor = RGBColor(228, 231, 235);
/// The background of every phase but the one that loads documents.
const PHASE_COLOR: RGBColor = RGBColor(120, 130, 145);
const LOAD_PHASE: &str = "index";
/// The width of one character of a phase's name, relative to the plot's.
const CHARACTER_WIDTH_RATIO: f64 = 0.016;

pub struct Plot {
    pub title: &'static str,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: &'static str,
    color: RGBColor,
    get_value: fn(&TimelinePoint) -> Option<f64>,
}

impl Series {
    pub fn format_css_color(&self) -> String {
        let RGBColor(red, green, blue) = self.color;
        format!("rgb({red} {green} {blue})")
    }
}

pub fn list_plots(report: &Report) -> Vec<Plot> {
    let create_plot =
        |title, get_value| Plot { title, series: vec![Series { name: "mean", color: PRIMARY_COLOR, get_value }] };
    let mut plots = vec![create_plot("Throughput, documents per second", |point| Some(point.documents_per_second))];
    if report.bulk_request_count > 0 {
        let mut latency = create_plot("Bulk latency, ms", |point| point.mean_latency_ms);
        latency
            .series
            .insert(0, Series { name: "max", color: SECONDARY_COLOR, get_value: |point| point.max_latency_ms });
        plots.extend([latency, create_plot("Requests in flight", |point| Some(point.requests_in_flight))]);
    }
    if report.failed_bulk_request_count > 0 {
        plots.push(create_plot("Failed or rejected requests per second", |point| {
            Some(point.failed_requests_per_second)
        }));
    }
    plots.push(create_plot("Client CPU, cores", |point| Some(point.busy_cores)));
    plots
}

/// Draws each value as a horizontal step over its interval. An interval without a value is a gap.
pub fn render_svg(plot: &Plot, timeline: &[TimelinePoint]) -> Result<String> {
    let end_seconds = timeline.last().map_or(1.0, |point| point.end_seconds);
    let (unit, unit_seconds) = match end_seconds {
        ..600.0 => ("seconds", 1.0),
        ..36_000.0 => ("minutes", 60.0),
        _ => ("hours", 3600.0),
    };
    let values = plot.series.iter().flat_map(|series| timeline.iter().filter_map(series.get_value));
    let max_y = 1.15 * values.filter(|value| *value > 0.0).reduce(f64::max).unwrap_or(1.0);
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, SIZE_PIXELS).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(6).margin_right(16).x_label_area_size(38).y_label_area_size(58);
        let mut chart = builder.build_cartesian_2d(0.0..end_seconds / unit_seconds, 0.0..max_y)?;
        let format_tick = |value: &f64| ((value * 1e6).round() / 1e6).to_string();
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(unit).x_labels(9).y_labels(6).max_light_lines(0).bold_line_style(GRID_COLOR);
        mesh.label_style(("sans-serif", 15)).x_label_formatter(&format_tick).y_label_formatter(&format_tick).draw()?;
        for points in
            timeline.chunk_by(|left, right| left.phase == right.phase).filter(|points| points[0].phase != LOAD_PHASE)
        {
            let (phase, start, end) = (points[0].phase, points[0].start_seconds, points[points.len() - 1].end_seconds);
            let top_left = (start / unit_seconds, max_y);
            let corners = [top_left, (end / unit_seconds, 0.0)];
            chart.draw_series([Rectangle::new(corners, PHASE_COLOR.mix(0.12).filled())])?;
            chart.draw_series([Rectangle::new(corners, PHASE_COLOR.mix(0.3))])?;
            if end - start > (phase.len() + 1) as f64 * CHARACTER_WIDTH_RATIO * end_seconds {
                let position = (top_left.0 + 0.005 * end_seconds / unit_seconds, 0.98 * max_y);
                chart.draw_series([Text::new(phase, position, ("sans-serif", 14))])?;
            }
        }
        for Series { color, get_value, .. } in &plot.series {
            let list_corners = |point: &TimelinePoint| {
                get_value(point)
                    .map(|value| [point.start_seconds, point.end_seconds].map(|x| (x / unit_seconds, value)))
            };
            for run in timeline.split(|point| get_value(point).is_none()).filter(|run| !run.is_empty()) {
                let corners = run.iter().filter_map(list_corners).flatten();
                chart.draw_series(LineSeries::new(corners, color.stroke_width(2)))?;
            }
        }
        area.present()?;
    }
    Ok(svg)
}
