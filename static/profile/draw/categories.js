// The names and colours of the categories of device work.

import { cssColor } from "./colors.js";

/** @import {Category} from "../../common/types.js" */

/** @type {Record<Category, {name: string, tone: [lightness: number, chroma: number, hue: number]}>} */
const CATEGORIES = {
  gemm: { name: "GEMM", tone: [-0.12, 0.13, 155] },
  attention: { name: "Attention", tone: [-0.1, 0.15, 45] },
  convolution: { name: "Convolution", tone: [-0.08, 0.1, 200] },
  moe: { name: "MoE", tone: [-0.14, 0.13, 280] },
  norm: { name: "Norm", tone: [0.03, 0.14, 98] },
  elementwise: { name: "Elementwise", tone: [0.02, 0.08, 235] },
  reduction: { name: "Reduction", tone: [-0.06, 0.12, 350] },
  sampling: { name: "Sampling", tone: [0.04, 0.1, 135] },
  communication: { name: "Communication", tone: [-0.2, 0.14, 250] },
  copy: { name: "Copy", tone: [-0.02, 0.1, 310] },
  other: { name: "Other", tone: [-0.04, 0, 0] },
};

/** @param {Category} category */
export const categoryName = (category) => CATEGORIES[category].name;

/** @param {Category} category */
export const categoryColor = (category) => cssColor(...CATEGORIES[category].tone);
