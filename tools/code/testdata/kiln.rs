//! Fires pots.
const LIMIT: u32 = 1300;

/// One kiln.
#[derive(Debug)]
pub struct Kiln<T> {
    load: T,
}

impl<T> Kiln<T> {
    /// Heats it.
    #[inline]
    pub fn fire(&self) -> &str {
        "now
hot"
    }
}

impl<T> std::fmt::Display for Kiln<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{LIMIT}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn fires() {}
}
