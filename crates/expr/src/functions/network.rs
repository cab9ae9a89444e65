//! The functions for IP addresses and subnets.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{ANY, Arguments, Function, derives};
use crate::Value;

pub const ALL: &[Function] = &[
    derives("cidrhost", 2..=2, host),
    derives("cidrsubnet", 3..=3, subnet),
    derives("cidrsubnets", 2..=ANY, subnets),
    derives("cidrnetmask", 1..=1, netmask),
];

/// An IPv4 or IPv6 network in CIDR form.
#[derive(Clone, Copy)]
struct Network {
    first: u128,
    /// The length of an address in bits.
    bits: u32,
    host_bits: u32,
}

fn ones(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

impl Network {
    fn parse(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(address, length)| {
            let (address, bits) = match address.parse().ok()? {
                IpAddr::V4(it) => (it.to_bits().into(), 32_u32),
                IpAddr::V6(it) => (it.to_bits(), 128),
            };
            let host_bits = bits.checked_sub(length.parse().ok()?)?;
            Some(Self {
                first: address & !ones(host_bits),
                bits,
                host_bits,
            })
        });
        parsed.ok_or_else(|| "argument 1 is no network such as 10.0.0.0/16".to_owned())
    }

    fn address(self, offset: u128) -> String {
        match self.bits {
            32 => Ipv4Addr::from_bits((self.first | offset) as u32).to_string(),
            _ => Ipv6Addr::from_bits(self.first | offset).to_string(),
        }
    }

    /// The host bits that are left to a subnet.
    fn narrowed(self, by: usize) -> Result<u32, String> {
        let left = u32::try_from(by)
            .ok()
            .and_then(|by| self.host_bits.checked_sub(by));
        left.ok_or_else(|| "the network has fewer bits than that to divide".to_owned())
    }

    fn subnet(self, offset: Option<u128>, host_bits: u32) -> Result<Value, String> {
        let offset = offset.filter(|it| *it <= ones(self.host_bits));
        let address = self.address(offset.ok_or("the subnet lies outside the network")?);
        Ok(format!("{address}/{}", self.bits - host_bits).into())
    }
}

fn host(it: &mut Arguments<'_>) -> Result<Value, String> {
    let (network, number) = (Network::parse(it.text(0)?)?, it.count(1)? as u128);
    match number <= ones(network.host_bits) {
        true => Ok(network.address(number).into()),
        false => Err("the host lies outside the network".to_owned()),
    }
}

fn subnet(it: &mut Arguments<'_>) -> Result<Value, String> {
    let network = Network::parse(it.text(0)?)?;
    let (host_bits, number) = (network.narrowed(it.count(1)?)?, it.count(2)? as u128);
    let offset = number.unbounded_shl(host_bits);
    let fits = offset.unbounded_shr(host_bits) == number;
    network.subnet(fits.then_some(offset), host_bits)
}

/// Allocates consecutive subnets. Each begins at the next boundary of its own size, as in Terraform, so that none
/// overlap.
fn subnets(it: &mut Arguments<'_>) -> Result<Value, String> {
    let (network, mut free) = (Network::parse(it.text(0)?)?, Some(0_u128));
    let next = |at| {
        let host_bits = network.narrowed(it.count(at)?)?;
        let offset = free
            .and_then(|it| it.checked_add(ones(host_bits)))
            .map(|it| it & !ones(host_bits));
        free = offset.and_then(|it| (it | ones(host_bits)).checked_add(1));
        network.subnet(offset, host_bits)
    };
    (1..it.values.len()).map(next).collect()
}

fn netmask(it: &mut Arguments<'_>) -> Result<Value, String> {
    let network = Network::parse(it.text(0)?)?;
    if network.bits != 32 {
        return Err("only an IPv4 network has a mask".to_owned());
    }
    let mask = Ipv4Addr::from_bits(!ones(network.host_bits) as u32);
    Ok(mask.to_string().into())
}
