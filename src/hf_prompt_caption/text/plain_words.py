"""The share of 144,490 COCO captions (Chen et al. 2015, CC BY 4.0) that have each word. From a recipe of this name."""

_IN_TEN_THOUSAND = """
a:8809 on:3377 of:3126 in:2918 the:2726 with:2559 and:2257 is:1564 man:1179 to:1126 sitting:886 an:812 two:794
standing:718 people:689 at:675 are:668 next:653 white:614 woman:555 street:491 table:484 holding:460 that:460 it:412
large:408 person:400 down:391 some:382 top:380 field:367 group:361 up:354 small:333 black:324 front:323 near:323
riding:320 plate:318 dog:309 his:304 red:291 bathroom:291 young:291 room:288 by:284 cat:282 train:276 water:263
kitchen:258 has:253 walking:249 while:244 playing:237 food:236 grass:234 tennis:229 blue:229 green:223 parked:217
other:213 sign:212 there:207 snow:207 toilet:202 building:200 side:200 pizza:199 baseball:198 bed:192 looking:191
bus:185 three:183 beach:181 couple:180 boy:180 for:179 road:175 city:169 wearing:167 men:165 out:164 ball:163 from:162
over:160 several:160 skateboard:160 frisbee:159 laying:157 girl:156 sink:155 clock:155 her:153 area:152 sits:151
flying:151 brown:149 wooden:147 bench:147 horse:147 picture:147 bear:147 through:145 yellow:143 game:141 eating:141
around:140 their:139 player:137 one:135 cake:134 board:132 giraffe:132 motorcycle:132 covered:130 outside:128 filled:126
as:125 laptop:124 car:123 trees:121 each:121 computer:120 wall:119 many:118 window:118 open:118 living:118 tree:116
umbrella:115 air:114 behind:114 close:112 under:112 desk:111 phone:110 park:110 little:110 this:108 elephant:108
child:107 truck:106 very:106 fire:105 skis:104 its:104 stop:103 together:102 sheep:102 background:102 old:101 boat:99
inside:98 into:98 counter:97 bowl:96 zebra:96 sky:96 mirror:96 back:94 view:93 bunch:92 light:92 glass:92 surfboard:92
zebras:92 vegetables:91 sandwich:91 parking:90 stands:90 chair:90 orange:90 big:89 fence:88 hydrant:88 sidewalk:88
court:87 traffic:87 floor:86 shirt:85 horses:85 tracks:84 couch:83 kite:83 bird:83 different:83 photo:82 ground:82
lot:82 ocean:81 hand:81 cars:78 another:78 women:78 grassy:77 stand:77 baby:76 bat:76 airplane:76 bananas:75 tall:75
flowers:75 teddy:75 giraffes:74 broccoli:74 full:73 day:72 tie:72 wave:72 along:72 being:71 plane:71 middle:71
grazing:71 bike:71 image:71 cell:70 dirt:70 off:70 tower:69 four:68 elephants:68 slope:68 taking:67 station:67 hill:66
luggage:65 long:64 sit:64 hot:64 fruit:64 driving:64 ready:63 vase:63 across:63 racket:63 mountain:63 dogs:63 hanging:62
stove:62 piece:62 head:61 above:60 snowy:60 cows:60 herd:59 beside:59 skiing:59 them:58 signs:58 camera:58 ski:58
stuffed:58 track:57 cutting:56 holds:56 umbrellas:56 hat:56 pink:55 children:55 doing:55 refrigerator:55 wine:55
glasses:55 display:55 pole:54 empty:54 pair:53 traveling:53 topped:53 looks:52 door:52 cow:52 watching:52 going:52
during:51 suit:51 wii:51 buildings:50 airport:50 jumping:50 oven:50 against:50 birds:49 box:49 smiling:49 corner:49
various:48 crowd:48 boats:48 body:48 skate:48 trick:48 cup:48 all:48 paper:48 television:48 set:47 shower:47 meat:47
plates:47 tv:47 river:47 lots:46 banana:46 kites:46 posing:46 using:46 chairs:46 colorful:46 lady:46 getting:46 guy:45
brick:45 carrying:45 double:44 items:44 motorcycles:44 surf:44 video:44 coffee:43 restaurant:43 animals:43 cheese:42
bicycle:42 wood:42 keyboard:42 metal:42 tray:42 soccer:42 who:42 something:41 snowboard:41 scissors:41 walk:41
talking:41 house:41 skier:40 about:40 night:40 bears:40 busy:40 passenger:39 waiting:39 face:39 mouth:39 hair:39 be:39
line:38 intersection:37 swinging:37 store:37 remote:37 carrots:37 hit:37 cut:37 bedroom:37 tub:37 high:37 runway:36
lying:36 lights:36 donuts:36 suitcase:36 skateboarder:36 shown:36 running:36 someone:36 dressed:36 bridge:35 ramp:35
it's:35 knife:35 half:35 jet:35 enclosure:34 pulling:34 sleeping:34 home:34 meter:34 surfer:34 players:34 hands:34
bag:34 animal:34 like:34 way:34 book:33 oranges:33 rides:33 racquet:33 made:33 pile:33 cabinets:33 him:33 slice:32
row:32 seat:32 preparing:32 kids:32 look:32 adult:32 bottle:32 he:31 male:31 skiers:31 past:31 number:31 surrounded:31
meal:30 dark:30 zoo:30 gray:30 between:30 apples:30 forest:30 screen:30 microwave:30 lined:30 decorated:30 surfing:30
silver:30 girls:30 few:29 colored:29 walks:29 play:29 showing:29 batter:29 sand:29 lake:29 bread:28 decker:28 boys:28
jacket:28 buses:28 have:28 lush:28 displayed:28 market:28 outdoor:28 dish:27 pan:27 coming:27 scene:27 walls:27 toy:27
furniture:27 painted:27 grey:27 throwing:27 purple:27 older:26 leaning:26 fruits:26 cross:26 kid:26 stone:26 cloudy:25
drink:25 fork:25 rain:25 fries:25 clean:25 chocolate:25 monitor:25 can:25 shelf:25 waves:25 attached:25 public:25
salad:24 windows:24 bikes:24 onto:24 teeth:24 drinking:24 making:24 sun:24 sunny:24 bright:24 clear:24 dining:24 lit:23
mouse:23 crossing:23 no:23 catch:23 slices:23 edge:23 office:23 apple:23 swing:23 watch:23 rocks:23 plastic:23
country:23 moving:23 stopped:23 birthday:23 resting:23 towards:23 photograph:23 underneath:22 motor:22 mountains:22
leaves:22 rock:22 cooking:22 ride:22 snowboarder:22 platform:22 dress:22 beautiful:22 seen:22 cart:21 basket:21
setting:21 been:21 toothbrush:21 surfboards:21 rail:21 pictures:21 books:21 eat:21 perched:21 cats:21 appliances:21
donut:21 fresh:21 wet:21 tables:21 modern:21 or:21 blanket:21 brushing:20 bath:20 helmet:20 yard:20 trains:20 dinner:20
pieces:20 surface:20 female:20 bathtub:20 tiled:20 placed:20 dry:20 nice:20 statue:19 passing:19 branch:19 plants:19
polar:19 hitting:19 tile:19 pot:19 doughnuts:19 gear:19 sandy:19 toppings:19 brush:19 bowls:19 time:19 shore:19 case:19
benches:19 shot:19 types:19 sinks:19 they:19 trying:19 having:19 multiple:18 skateboarding:18 family:18 graffiti:18
variety:18 computers:18 working:18 others:18 mounted:18 controller:18 pen:18 catcher:18 including:18 flower:18 rice:18
engine:18 sauce:18 chicken:18 laptops:18 lap:18 eaten:18 steel:18 uniform:18 path:18 single:18 dirty:17 tricks:17
cattle:17 shoes:17 woods:17 catching:17 pretty:17 hotel:17 lamp:17 pitch:17 just:17 fenced:17 trucks:17 jump:17
enjoying:17 watches:17 pitcher:17 pizzas:17 left:17 containing:17 pasture:17 reading:17 gathered:17 shows:17 tarmac:17
place:16 carriage:16 boards:16 rack:16 neck:16 distance:16 post:16 skateboards:16 candles:16 concrete:16 curb:16
vases:16 plant:16 beer:16 vehicle:16 passengers:16 town:16 bottles:16 feeding:16 cute:16 take:16 nintendo:16 bicycles:16
bags:16 shaped:15 railroad:15 container:15 doughnut:15 church:15 end:15 dock:15 crowded:15 towel:15 she:15 below:15
pillows:15 control:15 nearby:15 breakfast:15 guys:15 not:15 sliced:15 giant:15 poles:15 cellphone:15 trunk:15 takes:15
drinks:14 smiles:14 performing:14 boxes:14 bushes:14 suitcases:14 trail:14 floating:14 backpack:14 where:14 bar:14
five:14 asian:14 flies:14 fly:14 putting:14 dishes:14 sandwiches:14 right:14 cabinet:14 vehicles:14 potatoes:14 away:14
base:14 center:14 foods:14 poses:14 after:14 arm:14 sticking:14 spoon:14 hotdog:14 restroom:14 well:14 served:14 lays:14
shop:14 legs:13 huge:13 pulled:13 fireplace:13 equipment:13 police:13 stall:13 planes:13 airplanes:13 taken:13 french:13
fridge:13 cluttered:13 flat:13 striped:13 garden:13 beds:13 wild:13 commercial:13 reflection:13 alone:13 bun:13
school:13 clothes:13 plays:13 vintage:13 sofa:13 hay:13 staring:13 run:13 tomatoes:13 stainless:13 pillow:13 reaching:13
prepares:13 seated:13 phones:13 style:12 professional:12 docked:12 which:12 curtain:12 work:12 cooked:12 stacked:12
lone:12 serve:12 serving:12 pool:12 trash:12 assortment:12 cement:12 among:12 flock:12 flag:12 skies:12 round:12 rug:12
hillside:12 subway:12 blender:12 swimming:12 shorts:12 both:12 wire:11 outdoors:11 vegetable:11 go:11 match:11
wedding:11 space:11 get:11 cream:11 fish:11 sunglasses:11 feet:11 atop:11 throw:11 same:11 mother:11 race:11 facing:11
pots:11 arranged:11 graze:11 show:11 assorted:11 pasta:11 things:11 square:11 surfers:11 adults:11 cage:11 rocky:11
bite:11 painting:11 urinals:11 desert:11 kitten:11 doors:11 ice:11 jumps:11 bottom:11 see:11 van:11 christmas:11
toward:11 umpire:11 soup:11 dessert:10 gate:10 drawn:10 shelves:10 ledge:10 pond:10 eyes:10 pose:10 mid:10 features:10
closeup:10 narrow:10 ceiling:10 pointing:10 plain:10 make:10 overhead:10 coat:10 clouds:10 games:10 onions:10 veggies:10
foot:10 before:10 kneeling:10 low:10 controllers:10 lawn:10 wooded:10 lunch:10 turn:10 eggs:10 swings:10 business:10
does:10 toddler:10 beans:10 boarding:10 cups:10 machine:10 landing:10 says:10 friends:9 shade:9 arms:9 includes:9 sale:9
desktop:9 tooth:9 short:9 roof:9 clocks:9 eats:9 ship:9 stairs:9 lies:9 highway:9 riders:9 monitors:9 hole:9 partially:9
glove:9 vanity:9 doorway:9 overlooking:9 floors:9 reads:9 peppers:9 electronic:9 drives:9 carrot:9 wide:9 event:9
broken:9 towels:9 boarder:9 meters:9 loaded:9 suits:9 new:9 rural:9 foreground:9 held:9 pants:9 bunches:9 object:9
colors:9 pedestrians:9 team:9 produce:9 couches:9 contains:9 himself:9 dryer:9 blurry:9 tied:9 paddle:9 tan:9 electric:9
land:9 tomato:9 wrapped:9 type:9 leather:9 walkway:9 scooter:9 snowboarding:9 garage:9 messy:9 kinds:8 pans:8 toilets:8
hold:8 cloth:8 commuter:8 loading:8 beneath:8 pepperoni:8 party:8 picnic:8 containers:8 terminal:8 rider:8 barn:8
urban:8 milk:8 closed:8 but:8 blow:8 bow:8 construction:8 appears:8 carpet:8 ties:8 six:8 steps:8 toaster:8 kind:8
fancy:8 outfit:8 racing:8 mound:8 sides:8 snowboards:8 roll:8 farm:8 part:8 transit:8 use:8 island:8 pastry:8 lettuce:8
rests:8 antique:8 photos:8 opened:8 gold:8 ripe:8 rackets:8 signal:8 baked:8 palm:8 rest:8 lift:8 net:8 action:8
clothing:8 beige:8 juice:8 wheel:8 sheet:8 what:8 pavement:8 smoke:8 harbor:8 heads:8 frosting:8 military:8 baskets:8
fried:8 winter:8 personal:8 hard:8 skating:8 cover:8 still:8 mug:8 model:8 mitt:8 mustard:8 makes:8 toys:8 lid:8
prepared:8 used:8 candle:7 i:7 rainy:7 decorative:7 railing:7 these:7 pier:7 decorations:7 utensils:7 waits:7 here:7
pipe:7 steam:7 platter:7 bacon:7 structure:7 residential:7 sea:7 houses:7 smile:7 laid:7 branches:7 patio:7 ketchup:7
toothbrushes:7 trailer:7 disc:7 sheets:7 shirtless:7 pie:7 color:7 leash:7 itself:7 happy:7 pastries:7 sailing:7 bride:7
tour:7 glazed:7 stack:7 counters:7 ducks:7 turned:7 enclosed:7 sized:7 device:7 mushrooms:7 soda:7 apartment:7 ladies:7
collection:7 crosswalk:7 dresser:7 papers:7 ear:7 leading:7 upside:7 was:7 streets:7 supplies:7 tent:7 do:7 only:7
stick:7 shopping:7 parade:7 bull:7 brightly:7 fashioned:7 pushing:7 greens:7 stuff:7 american:7 pick:7 chips:7 selfie:7
purse:7 indoor:7 bending:7 writing:7 if:7 sunset:7 mirrors:7 gets:7 cakes:7 handle:7 tops:7 close-up:7 deck:7 eye:7
ornate:6 displaying:6 pulls:6 pickup:6 paint:6 wires:6 hats:6 cap:6 block:6 trays:6 flight:6 noodles:6 rolling:6
giving:6 frame:6 uses:6 remotes:6 alongside:6 growing:6 bush:6 covering:6 neatly:6 nose:6 tiny:6 freezer:6 sort:6
grill:6 fast:6 rear:6 directions:6 floral:6 attempting:6 goes:6 wheels:6 passes:6 horseback:6 travel:6 wetsuit:6 fun:6
smaller:6 doll:6 approaching:6 built:6 runs:6 butter:6 lines:6 tiles:6 shallow:6 costume:6 groom:6 garbage:6 marble:6
fake:6 piled:6 course:6 siting:6 bank:6 roses:6 locomotive:6 wind:6 leans:6 sail:6 deep:6 petting:6 log:6 stunt:6
mixed:6 good:6 sill:6 missing:6 kicking:6 toast:6 packed:6 steak:6 visible:6 jar:6 flags:6 selling:6 chef:6 posted:6
corn:6 stadium:6 sausage:6 arrangement:6 dishwasher:6 wait:6 tail:6 direction:6 whole:6 curled:6 holder:6 airliner:6
elderly:6 icing:6 power:6 tank:6 toothpaste:6 egg:6 landscape:6 rope:6 art:6 delicious:6 tea:6 duck:6 we:6 shoe:6
napkin:6 spread:6 curtains:6 fountain:6 hangs:6 2:6 homemade:6 falling:6 chain:6 also:6 beverage:5 climbing:5 written:5
tongue:5 cupcakes:5 sprinkles:5 how:5 paved:5 persons:5 uniforms:5 balls:5 drying:5 neon:5 touching:5 fighter:5 you:5
hood:5 hotdogs:5 throws:5 jeans:5 shoulder:5 waters:5 sports:5 potted:5 frisbees:5 jetliner:5 checkered:5 wagon:5
travels:5 hills:5 rows:5 someones:5 performs:5 habitat:5 rusty:5 shiny:5 patch:5 ahead:5 downhill:5 ingredients:5
steep:5 tools:5 moves:5 lighting:5 haired:5 rusted:5 carts:5 flown:5 gather:5 gathering:5 workers:5 goats:5 herself:5
opposite:5 urinal:5 skateboarders:5 stuck:5 someone's:5 beard:5 pictured:5 exhibit:5 sweater:5 library:5 fallen:5
blonde:5 entrance:5 put:5 feeder:5 cycle:5 without:5 spectators:5 olives:5 drive:5 grocery:5 hang:5 cleaning:5 so:5
roadway:5 onion:5 grilled:5 motion:5 adorable:5 objects:5 slopes:5 baggage:5 leg:5 dead:5 blankets:5 liquid:5
pedestrian:5 relaxing:5 pass:5 mini:5 chili:5 sticks:5 stream:5 practicing:5 propeller:5 wears:5 panda:5 washing:5
abandoned:5 flip:5 life:5 electronics:5 images:5 competition:5 golden:5 tabby:5 frosted:5 newspaper:5 speed:5 rolls:5
museum:5 muddy:5 jumbo:5 reaches:5 interior:5 surrounding:5 sugar:5 snowboarders:5 thin:5 pickle:5 pitching:5 smart:5
statues:5 clay:5 sliding:5 range:5 fishing:5 biting:5 covers:5 asleep:5 advertisement:5 puppy:5 forward:5 tow:5 bucket:5
cowboy:5 turning:5 fluffy:5 words:5 travelling:4 talks:4 cargo:4 us:4 alley:4 telephone:4 far:4 focus:4 located:4 pack:4
father:4 beef:4 lamps:4 shirts:4 backs:4 hugging:4 series:4 string:4 goat:4 resort:4 checking:4 ring:4 wings:4
metallic:4 chopped:4 gravel:4 accessories:4 amongst:4 headphones:4 potato:4 hospital:4 attire:4 design:4 foil:4
motorbike:4 cookies:4 stoplight:4 featuring:4 crosses:4 faces:4 boots:4 either:4 booth:4 skirt:4 sculpture:4 grapes:4
chewing:4 muffin:4 knives:4 cafe:4 vest:4 gas:4 shape:4 first:4 section:4 lemons:4 seats:4 desserts:4 mat:4 brushes:4
formation:4 hits:4 strawberries:4 bookshelf:4 fixtures:4 heading:4 taxi:4 thrown:4 classroom:4 neighborhood:4 opening:4
pancakes:4 cupboards:4 flooring:4 chinese:4 larger:4 own:4 balancing:4 mud:4 lambs:4 carries:4 multi:4 driver:4 fall:4
bare:4 mans:4 chasing:4 condiments:4 lamb:4 cardboard:4 miniature:4 gloves:4 balcony:4 matching:4 wing:4 name:4
watering:4 rainbow:4 mattress:4 item:4 railway:4 posed:4 officer:4 league:4 basketball:4 following:4 blowing:4 helmets:4
hallway:4 crust:4 porch:4 upon:4 catches:4 semi:4 mostly:4 horns:4 trolley:4 cigarette:4 jets:4 meadow:4 sharing:4
stool:4 trunks:4 motorcyclist:4 sub:4 peanut:4 canopy:4 bell:4 bent:4 bikers:4 natural:4 son:4 bakery:4 position:4
amount:4 multicolored:4 raised:4 dusk:4 laughing:4 peeled:4 size:4 child's:4 unmade:4 designed:4 cuts:4 simple:4
leaving:4 burger:4 cone:4 santa:4 helping:4 st:4 fan:4 evening:4 tossing:4 ceramic:4 aerial:4 soap:4 stares:4 s:4
woman's:4 advertising:4 storage:4 ben:4 kick:4 rails:4 countertop:4 officers:4 countryside:4 individual:4 contents:4
paw:4 entertainment:4 scattered:4 fighting:4 parrot:4 paws:4 card:4 ribbon:4 cook:4 sailboat:4 indoors:4 kept:4
pouring:4 displays:4 prepare:4 calf:4 aircraft:4 lane:4 neat:4 nicely:4 straight:4 person's:4 poster:4 fans:4 safety:4
straw:4 industrial:4 sniffing:4 leaf:4 comforter:4 tasty:4 motorcyclists:4 batting:4 canoe:4 herding:4 framed:4
seagulls:4 microphone:4 spot:4 mask:4 wilderness:4 organized:4 snacks:4 cases:4 bars:4 dimly:4 baking:4 kitty:4 pet:4
leafy:4 london:4 chefs:4 coach:3 more:3 silverware:3 downtown:3 skiis:3 decor:3 buffet:3 hung:3 marina:3 grazes:3 pine:3
vendor:3 point:3 tiger:3 faucet:3 collar:3 delivery:3 collage:3 funny:3 healthy:3 cold:3 folded:3 busses:3 tin:3
clutter:3 heavy:3 stickers:3 granite:3 gentleman:3 great:3 warning:3 tunnel:3 freshly:3 lemon:3 twin:3 system:3 jockey:3
stage:3 bathing:3 tries:3 separate:3 t:3 mall:3 bearded:3 foggy:3 headed:3 complete:3 scooters:3 pony:3 magazine:3
turkey:3 guitar:3 ham:3 calm:3 odd:3 groups:3 licking:3 move:3 break:3 seems:3 that's:3 candy:3 onlookers:3 cabin:3
heart:3 picking:3 steeple:3 hose:3 cliff:3 plaid:3 lay:3 sunlight:3 mobile:3 shining:3 decoration:3 3:3 backyard:3
bouquet:3 den:3 smoking:3 man's:3 formal:3 cupcake:3 reflected:3 teams:3 weather:3 stalls:3 seagull:3 besides:3 played:3
tags:3 foreign:3 hardwood:3 controls:3 moped:3 sleeps:3 dried:3 furnished:3 piano:3 furry:3 unique:3 plaza:3 married:3
catchers:3 cathedral:3 consisting:3 chopsticks:3 stretching:3 fully:3 topping:3 enjoy:3 tire:3 propped:3 daytime:3
owner:3 return:3 talk:3 leaping:3 sets:3 quiet:3 golf:3 lounging:3 iron:3 themselves:3 berries:3 fabric:3 rowing:3
tube:3 obstacle:3 jersey:3 arrow:3
"""
PLAIN_SHARES = {word: int(count) / 10_000 for word, count in (one.split(":") for one in _IN_TEN_THOUSAND.split())}
