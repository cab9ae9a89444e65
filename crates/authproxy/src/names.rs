//! The names of a proxy's container and volumes. They equal the original's wherever those are valid.

/// What the name of every proxy container starts with.
pub(crate) const PREFIX: &str = "csql-";
const LONGEST: usize = 63;

pub(crate) fn container(namespace: &str, proxy: &str) -> String {
    safe(&format!("{namespace}-{proxy}"))
}

pub(crate) fn volume(proxy: &str, connection: &str) -> String {
    let connection = connection.to_lowercase().replace(':', "-");
    safe(&format!("{proxy}-unix-{connection}"))
}

/// A DNS label. One that would be too long keeps both ends, and gains a hash of the whole.
fn safe(text: &str) -> String {
    let plain: String = text.bytes().map(label_character).collect();
    if PREFIX.len() + plain.len() <= LONGEST {
        return format!("{PREFIX}{plain}").trim_end_matches('-').to_owned();
    }
    let hash = format!("-{:x}", fnv1a(text));
    let kept = (LONGEST - PREFIX.len() - hash.len()) / 2;
    let (start, end) = (&plain[..kept], &plain[plain.len() - kept..]);
    format!("{PREFIX}{start}{end}{hash}")
}

fn label_character(byte: u8) -> char {
    if byte.is_ascii_alphanumeric() {
        byte.to_ascii_lowercase().into()
    } else {
        '-'
    }
}

fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_ends_and_gains_a_hash() {
        let long = "warehouse-staging-asia-northeast1-inventory-ledger-replica-pool";
        let numbered =
            |n| format!("warehouse-staging-asia-north-0{n}-inventory-ledger-replica-pool");
        for (text, expected) in [
            ("Orders", "csql-orders"),
            (
                &long[..58],
                "csql-warehouse-staging-asia-northeast1-inventory-ledger-replica",
            ),
            (
                &long[..59],
                "csql-warehouse-staging-asia-nnventory-ledger-replica--df4c2c0e",
            ),
            (
                long,
                "csql-warehouse-staging-asia-ntory-ledger-replica-pool-723fa304",
            ),
            (
                &numbered(0),
                "csql-warehouse-staging-asia-ntory-ledger-replica-pool-81eaf87f",
            ),
            // A hash of seven digits leaves room for one more character at each end.
            (
                &numbered(1),
                "csql-warehouse-staging-asia-nontory-ledger-replica-pool-1a69b84",
            ),
        ] {
            assert_eq!(safe(text), expected);
        }
    }

    #[test]
    fn containers_and_volumes_are_named_as_the_originals() {
        assert_eq!(container("shop", "orders"), "csql-shop-orders");
        assert_eq!(
            volume("db", "Acme:us:orders"),
            "csql-db-unix-acme-us-orders"
        );
    }

    #[test]
    fn dots_and_other_strangers_become_dashes() {
        assert_eq!(container("shop", "orders.v2"), "csql-shop-orders-v2");
        assert_eq!(
            volume("db", "_pg.acme.example."),
            "csql-db-unix--pg-acme-example"
        );
        let long = "inventory.ledger.asia-northeast1.databases.internal.example.com";
        let expected = "csql-orders-unix-inventory-ledases-internal-example-com-3176cc7";
        assert_eq!(volume("orders", long), expected);
        assert!(volume("db", &"é".repeat(40)).is_ascii());
    }
}
