/**
 * @param {URLSearchParams} params
 * @returns {string} with `:`, `,`, `/` and `@` unescaped, since a query may hold them and is then easier to read
 */
export const toQueryString = (params) => String(params).replace(/%(3A|2C|2F|40)/g, decodeURIComponent);
