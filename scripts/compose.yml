# Five peers on a network with no way out.
#
#   scripts/build-image
#   export PEER_KEY=$(go run ./cmd/peer keygen)
#   docker compose -f scripts/compose.yml up -d
#   docker compose -f scripts/compose.yml exec peer peer status
#   docker compose -f scripts/compose.yml up -d --scale peer=7
#
# PEER_EXPECT must be more than half of the peers in the first `up`.
services:
  peer:
    image: ${PEER_IMAGE:-peer}
    scale: 5
    environment:
      PEER_KEY: ${PEER_KEY:?set it to the output of peer keygen}
      PEER_EXPECT: ${PEER_EXPECT:-3}
      # Multicast does not cross an internal network. The service's name resolves to every peer.
      PEER_JOIN: peer
    cap_drop: [ALL]
    networks: [lan]
    volumes:
      - shared:/shared

networks:
  lan:
    internal: true

volumes:
  # The resource that the locks protect. The peers do not use it.
  shared:
