"""Real Wi-Fi without hardware: Debian's kernel, mac80211_hwsim, hostapd and wpa_supplicant in qemu."""
