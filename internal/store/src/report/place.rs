//! Places in source files and datasets, which a report holds as `file:line`.

/// The file and the line of `file:line`, which may have a column too.
pub fn split(place: &str) -> (&str, Option<u32>) {
    match place.rsplit_once(':').map(|(rest, line)| (split(rest), line.parse())) {
        Some(((file, earlier), Ok(line))) => (file, earlier.or(Some(line))),
        _ => (place, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_splits_into_its_file_and_line() {
        assert_eq!(split("a/b.rs:12"), ("a/b.rs", Some(12)));
        assert_eq!(split("a.snap:3:40"), ("a.snap", Some(3)));
        assert_eq!(split(r"C:\a.csv:2"), (r"C:\a.csv", Some(2)));
        assert_eq!(split("a:b.csv"), ("a:b.csv", None));
    }
}
