mod agreement;
mod comparisons;
mod events;
mod examples;
mod exports;
mod oracle;
mod properties;
mod selection;
