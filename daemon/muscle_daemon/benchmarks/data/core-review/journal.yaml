language: rust
files:
  src/lib.rs: |
    pub mod index;
    pub mod quota;
    pub mod retention;
    pub mod segment;
    pub mod window;
  src/segment.rs: |
    use std::fs::File;
    use std::io::{self, Write};

    pub fn append(file: &mut File, record: &[u8]) -> io::Result<()> {
        file.write_all(record)?;
        file.sync_data()
    }

    /// Seconds since the segment was sealed.
    pub fn age(sealed_at: u64, now: u64) -> u64 {
        now.saturating_sub(sealed_at)
    }
  src/quota.rs: |
    pub fn remaining(limit: u64, used: u64) -> u64 {
        limit.saturating_sub(used)
    }

    pub fn is_full(limit: u64, used: u64) -> bool {
        used >= limit
    }
  src/window.rs: |
    pub fn first_kept(newest: u64, length: u64) -> u64 {
        newest.saturating_sub(length)
    }
  src/retention.rs: |
    use crate::segment;

    pub fn is_expired(sealed_at: u64, now: u64, keep_hours: u64) -> bool {
        segment::age(sealed_at, now) > keep_hours * 3600
    }
  src/index.rs: |
    pub fn total(sizes: &[u64]) -> u64 {
        let mut sum = 0;
        for i in 0..sizes.len() {
            sum += sizes[i];
        }
        sum
    }

    /// The segment that holds `offset`, given each one's first offset in rising order.
    pub fn holder(starts: &[u64], offset: u64) -> Option<usize> {
        starts.iter().rposition(|&start| start <= offset)
    }
history:
  - subject: Fix a huge quota for tenants over their limit
    file: src/quota.rs
    before: limit.wrapping_sub(used)
    after: limit.saturating_sub(used)
bugs:
  - kind: analyzer
    what: write may store only a part of the record
    file: src/segment.rs
    clean: file.write_all(record)?;
    planted: file.write(record)?;
  - kind: analyzer
    what: The range includes the length
    file: src/index.rs
    clean: 0..sizes.len()
    planted: 0..=sizes.len()
  - kind: recurring
    what: A subtraction wraps round, as was fixed once
    file: src/window.rs
    clean: newest.saturating_sub(length)
    planted: newest.wrapping_sub(length)
  - kind: semantic
    what: The first segment is returned for every offset
    file: src/index.rs
    clean: .rposition(
    planted: .position(
  - kind: cross-file
    what: An age in seconds is compared with hours
    file: src/retention.rs
    clean: "> keep_hours * 3600"
    planted: "> keep_hours"
