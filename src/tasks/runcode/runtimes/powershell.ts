import type { Runtime } from "./runtime.ts";

const WRAPPER = `
$ErrorActionPreference = "Stop"
$PSNativeCommandUseErrorActionPreference = $true
$ProgressPreference = "SilentlyContinue"
$koksmatSymbols = Get-Content -Raw -LiteralPath $env:KOKSMAT_SYMBOLS
$koksmatOptions = @{ AsHashtable = $true }
# Where it can be told not to, PowerShell no longer turns text that looks like a date into one.
if ((Get-Command ConvertFrom-Json).Parameters.ContainsKey("DateKind")) { $koksmatOptions.DateKind = "String" }
(ConvertFrom-Json $koksmatSymbols @koksmatOptions).GetEnumerator() | ForEach-Object { Set-Variable $_.Key $_.Value }
try {
  . $args[0] | Out-String -Stream -Width 4096
  if (-not $? -and $LASTEXITCODE) { exit $LASTEXITCODE }
} catch {
  [Console]::Error.WriteLine("$_")
  [Console]::Error.WriteLine($_.InvocationInfo.PositionMessage)
  exit 1
}
# Left to itself, ConvertTo-Json follows an object such as a file through megabytes of parents and providers.
function koksmatPlain($value, $isInObject) {
  if ($null -eq $value -or $value -is [string] -or $value -is [ValueType]) { return $value }
  if ($isInObject) { return "$value" }
  $map = [ordered]@{}
  if ($value -is [Collections.IDictionary]) {
    foreach ($entry in $value.GetEnumerator()) { $map["$($entry.Key)"] = koksmatPlain $entry.Value }
  } elseif ($value -is [Collections.IEnumerable]) {
    return ,@(foreach ($item in $value) { ,(koksmatPlain $item) })
  } else {
    $isOwn = $value -is [Management.Automation.PSCustomObject]
    foreach ($property in $value.PSObject.Properties) { $map[$property.Name] = koksmatPlain $property.Value (-not $isOwn) }
  }
  $map
}
if (Test-Path variable:result) {
  [IO.File]::WriteAllText($env:KOKSMAT_RESULT, (ConvertTo-Json (koksmatPlain $result) -Depth 100 -Compress -EnumsAsStrings -WarningAction Ignore))
}
`;

export const powershell: Runtime = {
  name: "PowerShell",
  aliases: ["pwsh", "ps1"],
  programs: ["pwsh"],
  extension: ".ps1",
  returning: "Assign the result to the variable $result, as a hashtable, an array or a plain value.",
  symbolsAs: "variables",
  reservedSymbols:
    /^(_|args|error|false|home|host|input|null|pid|profile|pwd|result|this|true|(koksmat|ps(home|item)).*)$/i,
  sigil: "$",
  versionArgs: ["--version"],
  wrapper: { extension: ".ps1", source: WRAPPER },
  args: ({ wrapper, script }) => [
    "-NoProfile",
    "-NonInteractive",
    "-ExecutionPolicy",
    "Bypass",
    "-File",
    wrapper,
    script,
  ],
  env: { POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off", DOTNET_EnableDiagnostics: "0" },
};
