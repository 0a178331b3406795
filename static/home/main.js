import { find } from "../common/dom.js";
import { startList } from "./list.js";
import { startUploads } from "./uploads.js";

startList();
if (document.querySelector("#drop")) {
  startUploads();
  find('a[href="#recording"]').onclick = () => find("#recording").closest("details")?.setAttribute("open", "");
}
