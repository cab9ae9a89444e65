//! Versions such as `v1.34.2+k0s.0`, in which the part after `+` counts.

use semver::Version;

/// `None` for text that is no version.
pub fn parse(text: &str) -> Option<Version> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}

/// Major and minor.
pub type Minor = (u64, u64);

/// The major and minor version, if the text has them.
pub fn minor(text: &str) -> Option<Minor> {
    parse(text).map(|it| (it.major, it.minor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_build_of_one_release_is_newer() {
        let ascending = [
            "v1.9.9+k0s.0",
            "v1.34.2-rc.1+k0s.0",
            "v1.34.2+k0s",
            "v1.34.2+k0s.2",
            "1.34.2+k0s.10",
            "v1.34.10+k3s1",
        ];
        assert!(
            ascending
                .map(|it| parse(it).unwrap())
                .is_sorted_by(|a, b| a < b)
        );
        assert_eq!(
            [minor("v1.34.2+k3s1"), minor("latest")],
            [Some((1, 34)), None]
        );
    }
}
