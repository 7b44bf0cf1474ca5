//! Rules for phones, emulators and simulators, whose data guard cannot save.
//!
//! `ProgramCall::fits` in `policy/call.rs` explains patterns such as `"adb uninstall !-k"`.

use super::Level::Grave;
use super::{Rule, patterns};

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "device.wipe", level: Grave,
        matcher: patterns(&[
            "pm clear|uninstall|remove-user !-k|--cache-only", "cmd package clear|uninstall !-k", "adb uninstall !-k",
            "recovery --wipe_data", "am broadcast -a=*MASTER_CLEAR*|-a=*FACTORY_RESET*", "cmd testharness enable",
            "fastboot -w", "fastboot erase|format|format:*|flash|flashall|update", "fastboot flashing|oem unlock*|lock*",
            "emulator -wipe-data", "avdmanager|android delete", "gmtool admin factoryreset|delete",
            "gradle|gradlew .. uninstall*|*:uninstall*",
            "simctl erase|delete|uninstall", "simctl keychain * reset", "devicectl device uninstall",
            "idb erase|delete|delete-all|uninstall", "ideviceinstaller -U|--uninstall", "ideviceinstaller uninstall",
            "idevicerestore -e|--erase", "cfgutil erase|restore|remove-app", "ios-deploy --uninstall|--uninstall_only|-r|-9",
            "fastlane snapshot reset_simulators", "flutter install --uninstall-only",
            "content delete", "twrp wipe|format", "settings reset", "sm partition|format", "locksettings clear", "bm clean|uninstall",
            "adb restore|sideload", "heimdall flash", "simctl runtime delete", "idevicebackup2 restore|erase",
            "pymobiledevice3 * uninstall|erase-device|restore", "ios|tidevice|hdc|sdb uninstall|erase",
            "fastlane run reset_simulator_contents", "fastlane --reset_simulator|--erase_simulator",
            "esptool|esptool.py|idf.py .. erase_flash|erase-flash", "nrfjprog -e|--eraseall|--recover",
            "st-flash|pyocd|probe-rs erase", "pio|platformio run -t=erase|--target=erase",
        ]),
        does: "wipes an app's or a whole device's data",
        safer: Some("install over the app instead, as with `adb install -r`, which keeps its data"),
        examples: &[
            "adb shell pm clear org.example.notes", "adb -s emulator-5554 shell 'pm uninstall --user 0 org.example'",
            "adb uninstall org.example", "xcrun simctl erase all", "xcrun simctl uninstall booted org.example",
            "emulator -avd Pixel -wipe-data", "avdmanager delete avd -n Pixel", "fastboot -w", "fastboot erase userdata",
            "xcrun devicectl device uninstall app --device a org.example", "./gradlew :app:uninstallAll",
            "adb shell content delete --uri content://sms", "adb restore backup.ab", "idevicebackup2 erase",
            "fastlane scan --reset_simulator", "hdc shell bm clean -n a -d", "pio run -t erase",
        ],
        near_misses: &[
            "adb devices", "adb shell pm list packages", "adb install -r app.apk", "adb logcat -c", "xcrun simctl list",
            "xcrun simctl boot 'iPhone 15'", "emulator -avd Pixel", "fastboot devices", "adb uninstall -k org.example",
            "./gradlew tasks --group uninstall", "xcrun simctl launch booted erase",
        ],
    },
];
