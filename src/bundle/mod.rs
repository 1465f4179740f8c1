//! Knowledge bundles: reading, navigation tools and cuts.
