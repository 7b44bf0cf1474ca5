//! The medians that every benchmark prints.

#![allow(dead_code, reason = "each benchmark uses a part")]

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Returns the medians of the pairs' first values, of their second values, and of the ratios of second to first.
pub fn medians(pairs: &[(f64, f64)]) -> (f64, f64, f64) {
    let of = |figure: fn(&(f64, f64)) -> f64| median(pairs.iter().map(figure));
    (of(|pair| pair.0), of(|pair| pair.1), of(|pair| pair.1 / pair.0))
}

pub fn heading(name: &str) {
    println!("{name:<52} {:>11} {:>11} {:>8}", "baseline", "measured", "ratio");
}

/// Prints one row of medians. Each pair holds the baseline's time and the measured time of one round, in seconds.
pub fn report(name: &str, pairs: impl IntoIterator<Item = (f64, f64)>) {
    let (baseline, measured, ratio) = medians(&Vec::from_iter(pairs));
    println!("{name:<52} {:>8.2} ms {:>8.2} ms {ratio:>7.3}x", baseline * 1000.0, measured * 1000.0);
}
