const COMPACT = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
  maximumFractionDigits: 2,
  roundingPriority: "lessPrecision",
});

export const amount = (number) => COMPACT.format(number);

export const duration = (seconds) =>
  seconds < 1 ? `${amount(seconds * 1000)} ms` : `${amount(seconds)} s`;

export const gibibytes = (bytes) => `${amount(bytes / 2 ** 30)} GiB`;

export const percent = (share) => `${Math.floor(share * 1000) / 10}%`;

export const clock = (unixMs) => new Date(unixMs).toLocaleTimeString("en-GB");

/** With the day, unless that is today. */
export function moment(unixMs) {
  const time = new Date(unixMs);
  const isToday = time.toDateString() === new Date().toDateString();
  const day = time.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  return isToday ? clock(unixMs) : `${day} ${clock(unixMs)}`;
}
