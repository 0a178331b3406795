mod agreement;
mod comparisons;
mod examples;
mod exports;
mod oracle;
mod properties;
mod selection;
